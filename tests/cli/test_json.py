"""A coding assistant can drive every command."""

import json
from importlib.metadata import version

import typer

from helpers.projects import liftgate
from helpers.scenarios import Scenario
from liftgate.cli.main import app

# These serve until they are stopped, pass another tool's output on, or print JSON anyway.
WITHOUT_JSON = {"ui", "collect", "dbt", "schema"}


def test_every_command_that_prints_a_result_takes_json():
    commands = typer.main.get_command(app).commands
    lacking = {name for name, own in commands.items() if all("--json" not in option.opts for option in own.params)}
    assert lacking == WITHOUT_JSON


def test_the_version():
    assert liftgate("--version").out == f"liftgate {version('liftgate')}\n"


def test_standard_output_has_nothing_but_the_json(project):
    def printed(*arguments):
        outcome = project.command(*arguments, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    s = Scenario("t")
    s.design()
    s.clear_win()
    s.write(project).run()
    assert printed("init")["project"] == str(project.root)
    (gated,) = printed("gate", "t")
    assert (gated["decision"], [row["verdict"] for row in gated["metrics"]]) == ("ship", ["better"])
    assert printed("report", "t") == {"page": str(project.folder.reports / "t.html")}
    assert "ship" in printed("report", "t", "--markdown")["markdown"].lower()
    assert printed("sql", "select 1 as one, 'nan'::double as none") == [{"one": 1, "none": None}]
    assert sum(printed("forget", s.id("control-0-9"), "--yes")["rows"].values()) > 0
    assert printed("archive", "t")["archived"]
