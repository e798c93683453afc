"""Spark gives every expression the result that DuckDB gives it."""

from pathlib import Path

from helpers.expressions import wrong_results
from liftgate.design.project import Folder, load_project
from liftgate.warehouse.engines.spark.session import start_session


def test_results_are_those_worked_out_by_hand(tmp_path: Path) -> None:
    (tmp_path / "liftgate.yaml").write_text("engine: spark\nspark:\n  master: local[1]\n")
    spark = start_session(load_project(Folder(tmp_path)), f"file:{tmp_path}/warehouse")
    try:
        assert wrong_results("spark", lambda query: spark.sql(query).first()) == {}
    finally:
        spark.stop()
