"""The digests that tell what is stale."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from liftgate.design.digests import digest, inputs_digest
from liftgate.warehouse import working

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "releases/f1a9860/project"
RUN = """
import json, sys
from datetime import UTC, datetime
from pathlib import Path
from liftgate.design.project import Folder
from liftgate.progress import silently
from liftgate.workflows.run import locked_run

with locked_run(Folder(Path(sys.argv[1])), datetime.now(UTC).date(), silently) as run:
    built, deciding = run.build(), run.decide()
    print(json.dumps([run.inputs, len(built), deciding.decided, run.project.problems | deciding.problems]))
"""


def test_stored_digests_stay_as_they_were_released():
    assert digest({"b": [1, None], "a": date(2026, 3, 2)}, [b"line"]) == "5cc98f3b58315bdd"


def test_the_order_of_a_mapping_counts_and_that_of_a_set_does_not():
    assert inputs_digest({"control": 1, "treatment": 1}) != inputs_digest({"treatment": 1, "control": 1})
    # These two collide in a small set, so each set keeps the order in which it got them.
    assert inputs_digest(frozenset([0, 8])) == inputs_digest(frozenset([8, 0])) != inputs_digest(frozenset([0]))


def test_another_hash_seed_builds_and_decides_nothing(project):
    shutil.copytree(RELEASED, project.root, dirs_exist_ok=True)
    cases = [json.loads(line) for line in (project.root / "golden.jsonl").read_text().splitlines()]
    nested = {name: [name] for name in "abcdefgh"}
    project.write("golden.jsonl", "".join(json.dumps(case | nested) + "\n" for case in cases))
    project.share_parsed_models()

    def run(seed):
        command = [sys.executable, "-c", RUN, project.root]
        return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}))

    inputs, built, decided, problems = run("1")
    assert built
    assert {"lookup_golden", "lookup_live", "lookup_shadow"} < set(decided)
    assert run("2") == [inputs, 0, [], problems]


def test_an_edit_to_the_expression_compiler_outdates_the_models(tmp_path, monkeypatch):
    compiler = tmp_path / "design/expressions/translation.py"
    compiler.parent.mkdir(parents=True)
    monkeypatch.setattr(working, "PACKAGE", tmp_path)
    compiler.write_text("old")
    before = working.code_digest.__wrapped__()
    compiler.write_text("new")
    assert working.code_digest.__wrapped__() != before
