"""Which code each arm runs, and when its trials are stale."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from helpers.golden import logged, run_trials, write_golden
from helpers.repositories import commit
from liftgate.errors import LiftgateError

ARMS = {"v1": {"n": 1}, "v2": {"n": 2}}
READING = """
from pathlib import Path

HERE = Path(__file__).parent

def answer(variant, case):
    print("An agent may print.")
    with open(HERE / "own.log", "a") as log:
        log.write("ran")
    if case["id"] == "3":
        import late
    return (HERE / "prompt.txt").read_text() + "".join(sorted(path.name for path in (HERE / "notes").iterdir()))
"""


def outputs(project):
    return {row["arm"]: row["output"] for row in sorted(logged(project), key=lambda row: row["ts"])}


def test_any_file_that_the_agent_used_makes_its_trials_stale(project):
    write_golden(project, 4, ARMS, agent="reading:answer")
    for name, text in {"reading.py": READING, "late.py": "", "prompt.txt": "a", "notes/one.md": ""}.items():
        project.write(name, text)
    found = {"first": run_trials(project).runs}
    for name in ("unused.py", "late.py", "prompt.txt", "notes/two.md"):
        project.write(name, "# changed")
        found[name] = run_trials(project).runs
    assert found == {"first": 8, "unused.py": 0, "late.py": 8, "prompt.txt": 8, "notes/two.md": 8}


def test_arms_share_no_state(project):
    project.write(
        "sticky.py", "first = []\ndef answer(variant, case):\n    first.append(variant['n'])\n    return str(first[0])"
    )
    run_trials(write_golden(project, 2, ARMS, agent="sticky:answer"))
    assert outputs(project) == {"v1": "1", "v2": "2"}


def test_what_another_program_reads_is_not_reused_unless_it_is_listed(project):
    project.write("calling.py", "import os\ndef answer(variant, case):\n    return os.popen('echo hi').read()")
    write_golden(project, 2, ARMS, agent="calling:answer")
    assert [run_trials(project).runs for _ in range(2)] == [4, 4]
    project.write("server/main.js", "1")
    write_golden(project, 2, ARMS, agent="calling:answer", agent_files=["server"])
    assert [run_trials(project).runs for _ in range(2)] == [4, 0]
    project.write("server/lib/more.js", "2")
    assert run_trials(project).runs == 4


def test_an_arm_that_always_crashed_is_run_again(project, monkeypatch):
    project.write("needy.py", "import os\ndef answer(variant, case):\n    return os.environ['NEEDED']")
    run_trials(write_golden(project, 2, ARMS, agent="needy:answer"))
    monkeypatch.setenv("NEEDED", "set")
    run_trials(project)
    assert Counter(row["status"] for row in logged(project)) == {"error": 4, "ok": 4}


def test_a_process_that_dies_stops_the_run(project):
    project.write("dying.py", "import os\ndef answer(variant, case):\n    os._exit(0)")
    with pytest.raises(LiftgateError, match="ended in the middle"):
        run_trials(write_golden(project, 2, ARMS, agent="dying:answer"))
    assert logged(project) == []


def test_a_tests_own_mocks_apply(project, monkeypatch):
    project.write("mocked_agent.py", "def answer(variant, case):\n    return 'real'")
    monkeypatch.syspath_prepend(project.root)
    monkeypatch.setattr(__import__("mocked_agent"), "answer", lambda variant, case: "mock")
    run_trials(write_golden(project, 1, ARMS, agent="mocked_agent:answer"))
    assert outputs(project) == {"v1": "mock", "v2": "mock"}


@pytest.fixture
def repository(project, monkeypatch):
    """The project is a folder of the repository, beside a package that is on the path as an editable one is."""
    top = project.root.parent
    project.write("../src/shop/__init__.py", "")
    project.write("../src/shop/core.py", "WORD = 'old'")
    project.write(
        "../src/shop/bot.py", "from .core import WORD\ndef answer(variant, case):\n    return WORD + str(variant['n'])"
    )
    write_golden(project, 2, {"agent": {"n": 1}}, arms=["base", "agent"], agent="shop.bot:answer")
    commit(top)
    monkeypatch.setattr(sys, "path", [*sys.path, str(top / "src")])
    return project


def test_the_baseline_runs_the_commits_code_and_variant(repository):
    repository.write("../src/shop/core.py", "WORD = 'new'")
    repository.write("variants/agent.yaml", {"n": 2})
    assert run_trials(repository, baseline="HEAD").runs == 4
    assert outputs(repository) == {"base": "old1", "agent": "new2"}
    repository.write("../src/shop/core.py", "WORD = 'now'")
    assert run_trials(repository, baseline="HEAD").runs == 2
    assert outputs(repository) == {"base": "old1", "agent": "now2"}
    assert subprocess.check_output(["git", "diff", "--cached"], cwd=repository.root) == b""


def test_a_baseline_that_reads_the_working_tree_is_refused(repository):
    prompt = repository.write("prompt.txt", "old")
    repository.write("../src/shop/core.py", f"WORD = open({os.fspath(prompt)!r}).read()")
    commit(repository.root.parent)
    repository.write("prompt.txt", "new")
    with pytest.raises(LiftgateError, match="differs from its commit"):
        run_trials(repository, baseline="HEAD")


@pytest.mark.parametrize("reference", ["no-such-branch", "--all", ""])
def test_a_reference_that_git_lacks(repository, reference):
    with pytest.raises(LiftgateError, match="git cannot read it"):
        run_trials(repository, baseline=reference)


LOOKING = """
from pathlib import Path

def answer(variant, case):
    here = Path(__file__).parent
    with open(here / "facts.txt", "r+") as facts, open(here / "count.txt", "r+") as count:
        count.write(count.read() + "1")
        return facts.read() + (here / "current.txt").read_text() + str((here / "special.txt").exists())
"""


def test_a_file_that_appears_a_moved_link_and_a_file_open_for_update_make_trials_stale(project):
    write_golden(project, 2, ARMS, agent="looking:answer", concurrency=1)
    for name, text in {"looking.py": LOOKING, "facts.txt": "", "count.txt": "", "a.txt": "a", "b.txt": "b"}.items():
        project.write(name, text)
    (link := project.root / "current.txt").symlink_to("a.txt")
    runs = [run_trials(project).runs, run_trials(project).runs]
    for name in ("special.txt", "facts.txt"):
        project.write(name, "new")
        runs.append(run_trials(project).runs)
    link.unlink()
    link.symlink_to("b.txt")
    assert [*runs, run_trials(project).runs] == [4, 0, 4, 4, 4]


def test_trials_are_graded_again_when_the_graders_data_changes(project):
    project.write("saying.py", "def answer(variant, case):\n    return 'darn'")
    banned = project.write("banned.txt", "heck")
    project.write("banning.py", f"def grade(case, output):\n    return output != open({str(banned)!r}).read()")
    write_golden(project, 1, ARMS, agent="saying:answer", grader="banning:grade")
    for word in ("heck", "heck", "darn"):
        banned.write_text(word)
        run_trials(project)
    assert [row["score"] for row in sorted(logged(project, "scores"), key=lambda row: row["ts"])] == [1, 1, 0, 0]
