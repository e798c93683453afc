"""Spark answers a question as DuckDB does, also in a session that has built nothing."""

import json

import pytest

from helpers.engines import QUICK, assert_same_on_duckdb
from helpers.planted import plant
from helpers.projects import Project, assert_same_tables
from helpers.scenarios import Scenario

QUESTIONS = [
    ("explain", "t", "cost"),
    ("explain", "t", "p95"),
    ("explore", "t", "--metric", "tool_errors", "--by", "tool_calls.tool", "--where", "plan = 'pro'"),
    ("explore", "t", "--metric", "p95", "--by", "sessions.intent", "--where", "arguments.orderNo > 1"),
    ("conversations", "t", "--where", "error_code = 'currency' and event = 'handoff'", "--limit", 3),
]


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    root, s = tmp_path_factory.mktemp("questions"), Scenario("t")
    plant(s, 600)
    project = s.write(Project(root / "project"), engine="spark", spark={"master": "local[2]", "options": QUICK})
    assert any(row["is_clear"] for row in assert_same_on_duckdb(project.run(), root / "twin")["drivers"])
    return project, Project(root / "twin")


@pytest.mark.parametrize("question", QUESTIONS)
def test_both_engines_give_one_answer(projects, question):
    on_spark, on_duckdb = (project.command(*question, "--json") for project in projects)
    assert (on_spark.code, "Summing" in on_spark.err) == (0, False), on_spark.err
    assert json.loads(on_duckdb.out)
    assert_same_tables({"rows": json.loads(on_spark.out)}, {"rows": json.loads(on_duckdb.out)})
