"""Spark counts a ramp, its neighbour and production as DuckDB does."""

from helpers.engines import QUICK, assert_same_on_duckdb
from helpers.projects import Project
from helpers.ramps import DAYS, ramp
from helpers.scenarios import COST, P95, Scenario


def test_a_ramp_beside_another_test_and_production(tmp_path):
    s = Scenario("t")
    ramp(s, 1200, 0.25)
    s.design(name="other", days=DAYS)
    for row in [row for row in s.logs["exposures"] if row["arm"]]:
        arm = ("control", "treatment")[int(row["user_id"].partition("-")[2]) % 2]
        s.logs["exposures"].append(row | {"experiment": "other", "arm": arm})
    for day, user in ((day, user) for day in (DAYS, DAYS + 1) for user in range(100)):
        s.turn(
            user, None, 24 * day + 1, f"late-{day}", call={"cost_usd": 50 + user, "model_version": "dear"}, plan="pro"
        )
    settings = {"engine": "spark", "spark": {"master": "local[2]", "options": QUICK}}
    project = s.write(Project(tmp_path / "project"), metrics={"spent": COST, "slowest": P95}, **settings).run()
    tables = assert_same_on_duckdb(project, tmp_path / "twin")
    assert {row["phase"] for row in tables["phase_results"]} == {1, 2, 3}
    assert project.check("t", "interaction").status == "pass"
    assert "model_version dear" in project.rows("production_checks", check_name="spent")[0].detail
