"""docs/pull-requests.md, with the workflow's steps run as GitHub runs them. Each run has a new runner."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers.golden import logged
from helpers.projects import Project
from helpers.repositories import commit, git
from liftgate import Logger

PAGE = (Path(__file__).parents[2] / "docs/pull-requests.md").read_text()
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.S)) | {
    "cases.csv": re.search(r"```csv\n(.*?)```", PAGE, re.S)[1]
}
WORKFLOW = ".github/workflows/liftgate.yml"
JOB = yaml.safe_load(FILES[WORKFLOW])["jobs"]["gate"]


def cached(runner):
    """The files that the workflow would save."""
    assert {step["with"]["path"] for step in JOB["steps"] if "cache/" in step.get("uses", "")} == {"${{ env.CACHED }}"}
    matches = [path for pattern in JOB["env"]["CACHED"].split() for path in runner.root.glob(pattern)]
    return [path.relative_to(runner.root) for match in matches for path in (match, *match.rglob("*")) if path.is_file()]


def test_the_cache_has_no_live_log(project):
    with Logger(project.root) as logger:
        turn = logger.exposure("user-1")
        logger.model_call(turn, input_tokens=1)
        logger.tool_call(turn, "search")
    for name in ("trials/liftgate/service/a.parquet", "traces/liftgate/a.jsonl", "transcripts/a.csv", "scores/a.csv"):
        project.write(f"logs/{name}", "private")
    assert cached(project) == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_workflow():
    done = subprocess.run(["actionlint", "-"], input=FILES[WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def run_workflow(origin, event, runner, restored):
    """Returns whether the job passed, and its summary. `restored` is the runner whose cache GitHub would restore."""
    summary, has_failed = runner.root.with_suffix(".md"), False
    variables = {
        "GITHUB_STEP_SUMMARY": str(summary),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for step in JOB["steps"]:
        condition, action = step.get("if", ""), step.get("uses", "")
        if (has_failed and "always()" not in condition) or (
            "event_name" in condition and f"'{event}'" not in condition
        ):
            continue
        if "checkout" in action:
            git(origin.root, "clone", "--depth", str(step["with"]["fetch-depth"]), origin.root.as_uri(), runner.root)
            runner.share_parsed_models()
        elif "cache/restore" in action and restored:
            for name in cached(restored):
                runner.write(name, (restored.root / name).read_bytes())
        elif "run" in step and step["name"] != "Install":
            done = subprocess.run(["bash", "-e", "-c", step["run"]], cwd=runner.root, env=os.environ | variables)
            has_failed |= done.returncode != 0
    return not has_failed, summary.read_text() if summary.exists() else ""


@pytest.mark.end_to_end
def test_from_an_empty_repository_to_a_gated_pull_request(project, tmp_path):
    for name, text in FILES.items():
        project.write(name, text)
    commit(project.root)
    on_main, broken, mended = (Project(tmp_path / name) for name in ("on_main", "broken", "mended"))
    assert run_workflow(project, "push", on_main, None) == (True, "")

    def pull_request(runner, restored, old, new):
        git(project.root, "checkout", "-B", "change", "main")
        project.write("agent.py", FILES["agent.py"].replace(old, new))
        commit(project.root)
        git(project.root, "checkout", "-B", "merged", "main")
        git(project.root, "merge", "--no-ff", "change", "--message", "Merge")
        return run_workflow(project, "pull_request", runner, restored)

    has_passed, summary = pull_request(broken, on_main, "sum(", "max(")
    assert not has_passed
    assert "| invoice (must pass) |" in summary
    has_passed, summary = pull_request(mended, broken, "total", "result")
    assert has_passed
    assert "attempt 2" in summary
    assert len({row["invocation_id"] for row in logged(mended) if row["arm"] == "base" and not row["recheck"]}) == 4


@pytest.mark.slow
def test_the_agent_that_uses_tools_is_gated_as_the_page_says(project):
    for name in FILES.keys() - {"experiments/support.yaml"}:
        project.write(name, FILES[name])
    commit(project.root)
    project.write("refunds.py", FILES["refunds.py"].replace('case["paid"]', 'case["paid"] * 100'))
    assert project.command("eval", "refunds", "--baseline", "main").code == 1
    summary = project.command("report", "refunds", "--markdown").out
    assert "1 reproducible regression" in summary
    assert "amount is 2000, not 20" in summary
