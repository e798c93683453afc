"""Providing a table of rows, such as `sessions`, as a file that any DuckDB client can read."""

from contextlib import closing
from pathlib import Path

from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.logs.locks import waiting_lock
from liftgate.progress import Progress
from liftgate.warehouse.engines.choice import engine_of
from liftgate.warehouse.publishing.extracts import extract_path, is_as_published, write_extract
from liftgate.workflows.stamps import unmark_published

SPARK_MODELS = {
    "sessions": "fct_sessions",
    "turns": "fct_turns",
    "outcomes": "fct_outcomes",
    "trials": "fct_trial_results",
}


def extract(folder: Folder, table: str, progress: Progress) -> Path:
    """Holds the project's lock only while it writes the file."""
    path = extract_path(folder, table)
    if path.exists():
        return path
    with waiting_lock(folder.lock, progress):
        project = load_project(folder)
        if project.settings.engine == "spark":
            model = f"models/{SPARK_MODELS[table]}" if table in SPARK_MODELS else f"raw/{table}"
            raise LiftgateError(
                f"Under `engine: spark`, the rows of {table} stay in Spark's warehouse, as Parquet: in .liftgate/spark/"
                f"{model}, or in liftgate/{model} below the spark.warehouse of liftgate.yaml."
            )
        with closing(engine_of(project)) as engine:
            if not is_as_published(engine):
                unmark_published(folder)
                raise LiftgateError(
                    f"The rows of {table} come from .liftgate/, which no longer matches the published results. "
                    "Run `liftgate run`, and then the query again."
                )
            if not path.exists():
                progress(f"Writing {path.relative_to(folder.root)}", "")
                write_extract(engine, table)
    return path
