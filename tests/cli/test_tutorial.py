"""docs/tutorial.md, and what becomes of its evidence when a variant or a design changes afterwards."""

import json
import shutil
from pathlib import Path

import pytest

from helpers.pages import follow

pytestmark = pytest.mark.end_to_end

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def stages(project, variant):
    found = json.loads(project.command("status", variant, "--json").out)
    return {(one["status"], one["is_current"]): [one["golden_set"], one["shadow"], one["live"]] for one in found}


def test_the_tutorial_and_an_edit_after_it(project, monkeypatch):
    project.root.mkdir()
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert follow(TUTORIAL, project) == 18
    assert [(row.status, row.stages) for row in project.rows("proposals")] == [
        ("approved", "golden set: ship; shadow: ship; canary: ship; live test: ship")
    ]
    (live,) = project.rows("latest_decisions", kind="online")
    assert "Roll out treatment once it is approved" in live.reason
    index = (project.root / "reports/index.html").read_text()
    # Each stage is there as an experiment, and as the variant's evidence.
    assert index.count('class="tag ship"') == 8
    assert "None: it is active." in index
    assert "Did you mean v2?" in project.command("status", "v22").err

    project.write("variants/v2.yaml", {"model": "flash-001", "prompt": "Look the order up, <b>twice</b>."})
    shutil.rmtree(project.root / ".liftgate")
    project.folder.published.unlink()
    assert stages(project, "v2") == {
        ("ACTIVE", False): ["inconclusive", "ship", "ship"],
        ("CANDIDATE", True): ["missing"] * 3,
    }
    assert project.command("status").out.count("It is about another version") == 4
