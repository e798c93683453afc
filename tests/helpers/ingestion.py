"""Reading one log's files into the working database, without building any model."""

from contextlib import closing, contextmanager

from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.sync import sync_log


@contextmanager
def ingested(project, log, files, design=None, **settings):
    """Gives a connection to the working database, and what the reading reported."""
    s = Scenario("t")
    s.design(**design or {})
    s.write(project, logs={log: settings})
    for name, content in files.items():
        project.write(f"logs/{log}/{name}", content)
    with closing(engine_of(load_project(project.folder))) as engine, engine.connect() as connection:
        yield connection, sync_log(engine, log)


def stored(project, log, shown, files, design=None, **settings):
    """These columns of the raw rows, in the order of time."""
    with ingested(project, log, files, design, **settings) as (connection, _):
        return connection.execute(f"select {shown} from raw.{log} order by ts_us, {shown}").fetchall()
