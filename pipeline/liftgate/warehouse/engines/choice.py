"""The engine that a project's settings name."""

from importlib.util import find_spec

from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.engines.duck import DuckEngine


def engine_of(project: Project) -> Engine:
    """Nothing is started until it is first used."""
    if project.settings.engine == "duckdb":
        return DuckEngine(project)
    if not all(map(find_spec, ("pyspark", "pandas", "dbt.adapters.spark"))):
        raise LiftgateError(
            "liftgate.yaml, key engine: spark needs the spark extra, which is not installed. "
            "In Liftgate's folder run `pip install '.[spark]'`, or set `engine: duckdb`."
        )
    from liftgate.warehouse.engines.spark.engine import SparkEngine

    return SparkEngine(project)
