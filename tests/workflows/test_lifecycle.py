"""The example in docs/, and the rules of promotion."""

import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import liftgate
from helpers.golden import SCRIPTED, write_golden, write_module
from helpers.model_server import model_server
from helpers.pages import follow
from liftgate.errors import LiftgateError
from liftgate.evals.promotion import decide_on, roll_back
from liftgate.logs.records import read_records
from liftgate.logs.versions import Registry, VariantEvent

pytestmark = pytest.mark.end_to_end

EXAMPLE = Path(__file__).parents[2] / "docs/example"


def test_the_example(project):
    shutil.copytree(EXAMPLE, project.root)
    rewrite = runpy.run_path(str(EXAMPLE / "scripted_rewriter.py"))["REWRITE"]
    with model_server(lambda _: json.dumps(rewrite)) as server:
        project.write("liftgate.yaml", {"rewriter": {"model": "m", "base_url": server.url}})
        assert follow(EXAMPLE / "README.md", project) == 4
    assert liftgate.active_variant(project.root) == {"prompt": rewrite["prompt"]}
    shown = {case["id"] for case in json.loads(server.requests[0]["user"])["failures"]}
    tested = {row.case_id for row in project.rows("case_results", experiment="prices-r1")}
    assert shown & tested == set()
    assert len(shown) > 10
    assert len(tested) > 10
    assert [(row.status, row.person) for row in project.rows("proposals")] == [("approved", "YOUR_NAME")]
    assert "stays as it is" in project.command("improve", "prices").out


def test_only_a_ship_is_proposed_and_only_one_of_two_approvals_wins(project):
    arms = {"v1": {"skill": 1}, "a": {"skill": 2}, "b": {"skill": 3}, "c": {"skill": 4}, "bad": {"skill": 0}}
    write_golden(project, 80, arms, agent=f"{write_module(project, SCRIPTED)}:answer")
    with pytest.raises(LookupError):
        liftgate.active_variant(project.root)
    assert project.command("eval", "sums").code == 1
    assert [row.variant for row in project.rows("proposals")] == ["a", "b", "c"]

    def attempt(which, approve=True):
        try:
            return decide_on(project.folder, which, "the release owner", None, approve=approve).status
        except LiftgateError as error:
            return str(error)

    golden = (project.root / "golden.jsonl").read_text()
    project.write("golden.jsonl", golden.replace('"2"', '"two"'))
    assert "no longer says" in project.command("approve", "a", "--by", "the release owner").err
    project.write("golden.jsonl", golden)
    project.run()
    project.write("variants/c.yaml", {"skill": 0})
    assert "changed after the evidence" in attempt("c")
    assert attempt("c", approve=False) == "declined"
    assert "no proposal" in attempt("bad")
    with ThreadPoolExecutor() as pool:
        outcomes = sorted(pool.map(attempt, "ab"))
    assert "superseded" in outcomes[0]
    assert outcomes[1] == "approved"

    def statuses():
        return sorted(one.status for one in Registry(read_records(project.folder, VariantEvent)).versions.values())

    assert statuses() == ["ACTIVE", "ARCHIVED"] + ["CANDIDATE"] * 3
    project.write("variants/v1.yaml", {"skill": "edited since"})
    roll_back(project.folder, None, "the release owner", "Complaints.")
    assert liftgate.active_variant(project.root) == {"skill": 1}
    assert statuses().count("ACTIVE") == 1
    with pytest.raises(LiftgateError, match="no earlier"):
        roll_back(project.folder, None, "the release owner", None)
