"""Spark gives every expression the result that DuckDB gives it."""

from helpers.expressions import wrong_results
from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.warehouse.engines.spark.session import start_session


def test_results_are_those_worked_out_by_hand(project):
    s = Scenario("t")
    s.design()
    s.write(project, engine="spark", spark={"master": "local[1]"})
    spark = start_session(load_project(project.folder), f"file:{project.root}/warehouse")
    try:
        assert wrong_results("spark", lambda query: spark.sql(query).first()) == {}
    finally:
        spark.stop()
