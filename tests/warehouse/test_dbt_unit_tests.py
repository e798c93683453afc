from helpers.scenarios import Scenario
from liftgate.design.project import load_project
from liftgate.warehouse.dbt_runner import DbtProject
from liftgate.warehouse.engines.choice import engine_of


def test_dbt_unit_tests_pass_and_the_users_own_dbt_settings_do_not_apply(project, monkeypatch):
    monkeypatch.setenv("DBT_EMPTY", "true")
    s = Scenario("any")
    s.design()
    s.clear_win()
    # dbt takes the types of a unit test's inputs from the built tables.
    assert s.write(project).run().decision("any").control_units == 200
    models = DbtProject(project.folder)
    results = models.run(engine_of(load_project(project.folder)), {}, command=("test", "--select", "test_type:unit"))
    assert {result.unique_id: result.passed for result in results} == dict.fromkeys(
        models.manifest()["unit_tests"], True
    )
    assert len(results) >= 4
