"""Running one project on both engines."""

import shutil

import duckdb
import yaml

from helpers.projects import Project, assert_same_tables

# These logs are so small that compiling and planning are all of Spark's work.
QUICK = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m",
}
# They hold the times of the runs.
HISTORIES = {"decision_history", "design_history", "setting_history"}


def assert_same_on_duckdb(project, twin_root, *arguments, warehouse=".liftgate/spark"):
    """Builds a copy of a project from nothing on DuckDB. Returns the tables that both have."""
    shutil.copytree(project.root, twin_root, ignore=shutil.ignore_patterns(".liftgate", "liftgate.duckdb"))
    twin, settings = Project(twin_root), yaml.safe_load(project.folder.settings.read_text())
    logs = {log: own | {"path": []} for log, own in settings.get("logs", {}).items()}
    twin.write("liftgate.yaml", settings | {"engine": "duckdb", "logs": logs})
    names = {row.name for row in twin.run(*arguments).query("show tables")} - {"user_sums"}
    assert {row.name for row in project.query("show tables")} == names
    tables = project.tables(names - HISTORIES)
    # The twin reads the same files without the mount.
    quality = (row | {"file": row["file"].removeprefix("viewfs://far/")} for row in tables["data_quality"])
    tables["data_quality"] = sorted(quality, key=lambda row: (row["log"], row["file"], row["reason"]))
    on_duckdb = twin.tables(names - HISTORIES)
    on_duckdb["data_quality"].sort(key=lambda row: (row["log"], row["file"], row["reason"]))
    assert_same_tables(tables, on_duckdb)
    order = "experiment, user_id, first_exposure_at"
    sums = duckdb.read_parquet(f"{project.root / warehouse}/user_sums/*.parquet").order(order)
    expected = twin.query(f"from user_sums order by {order}")
    assert_same_tables({"user_sums": sums.to_arrow_table().to_pylist()}, {"user_sums": list(map(vars, expected))})
    return tables
