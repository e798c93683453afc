"""Writing small projects, running the command line in this process, and reading what it published."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from helpers.dbt_caches import parsed_models
from liftgate.cli.main import main
from liftgate.design.project import Folder

RESULT_TABLES = ("decisions", "latest_decisions", "metric_results", "health_checks", "user_sums", "data_quality")
RESULT_TABLES += (
    "segment_results",
    "effects_by_day",
    "effects_since_exposure",
    "enrolments",
    "model_versions",
    "row_fates",
)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def liftgate(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_:
        main([str(argument) for argument in arguments])
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Outcome(exit_.value.code or 0, out.getvalue(), err.getvalue())


@cache
def _reader():
    """Attaching a file to it is several times quicker than opening the file."""
    return duckdb.connect(config={"threads": 1})


def to_table(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.folder = Folder(self.root)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list | pa.Table):
            pq.write_table(to_table(content) if isinstance(content, list) else content, path)
        elif isinstance(content, dict):
            path.write_text(yaml.safe_dump(content, sort_keys=False))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def share_parsed_models(self):
        if not (self.root / ".liftgate/dbt").exists():
            shutil.copytree(parsed_models(), self.root / ".liftgate/dbt/duckdb" / parsed_models().name)

    def command(self, name, *arguments):
        self.share_parsed_models()
        return liftgate(name, "--project", self.root, *arguments)

    def run(self, *arguments):
        outcome = self.command("run", *arguments)
        assert outcome.code == 0, outcome.err
        return self

    def query(self, sql, *parameters):
        path = str(self.folder.published).replace("'", "''")
        _reader().execute(f"attach '{path}' as liftgate (read_only)")
        try:
            with _reader().cursor() as connection:
                rows = connection.execute("use liftgate").execute(sql, list(parameters)).fetchall()
                names = [column[0] for column in connection.description]
        finally:
            _reader().execute("detach liftgate")
        return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in rows]

    def rows(self, table, **where):
        conditions = " and ".join([*(f"{column} = ?" for column in where), "true"])
        return self.query(f"from {table} where {conditions} order by all", *where.values())

    def newest(self, table, experiment, **where):
        rows = self.rows(table, experiment=experiment, **where)
        (row,) = [row for row in rows if row.as_of == rows[-1].as_of]
        return row

    def decision(self, experiment, **where):
        return self.newest("decisions", experiment, **where)

    def metric(self, experiment, metric, **where):
        return self.newest("metric_results", experiment, metric=metric, **where)

    def check(self, experiment, name, **where):
        return self.newest("health_checks", experiment, check_name=name, **where)

    def tables(self, names=RESULT_TABLES):
        return {table: sorted(map(vars, self.rows(table)), key=_exact_values_first) for table in names}


def _exact_values_first(row):
    """Rows must not be ordered by a float's last digits, which differ from run to run."""
    exact = [repr(value) for value in row.values() if not isinstance(value, float)]
    return exact, [value for value in row.values() if isinstance(value, float)]


def assert_same_tables(actual, expected):
    """Floats are added up in no fixed order, so their last digits may differ."""
    for table, rows in expected.items():
        assert len(actual[table]) == len(rows), table
        for got, wanted in zip(actual[table], rows, strict=True):
            close = {name: pytest.approx(x, rel=1e-9, abs=1e-12) for name, x in wanted.items() if isinstance(x, float)}
            assert got == wanted | close, table
