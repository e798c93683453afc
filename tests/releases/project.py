"""Writing the project that is kept for a release: its tutorial, and what the tutorial leaves out."""

import csv
import re
import subprocess
import sys
from collections import defaultdict

from releases.canaries import add_rolled_back_canary, add_stopped_canary
from releases.judged import add_judged_golden_set, add_judged_live_test
from releases.public import output_of, query, write

LIVE = {
    "kind": "online",
    "arms": {"control": 0.5, "treatment": 0.5},
    "start": "2026-03-09",
    "end": "2026-03-09",
    "outcome_window": "1h",
    "primary": "revenue",
    "metrics": {"revenue": {"numerator": {"sum": "purchase"}, "denominator": "sessions", "better": "higher"}},
}


def write_project(project, tutorial):
    """Returns what the tests must know of it, and cannot ask Liftgate."""
    _follow(tutorial, project)
    _add_archive(project)
    _add_other_decisions(project)
    add_judged_golden_set(project)
    ungraded = add_judged_live_test(project)
    add_rolled_back_canary(project)
    add_stopped_canary(project)
    output_of("run", "--project", project)
    (user,) = query(project, "select min(user_id) as id from user_sums where experiment = 'lookup_live'")
    output_of("forget", user["id"], "--yes", "--project", project)
    return {"forgotten_user": user["id"], "ungraded_texts": ungraded}


def _follow(tutorial, project):
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.S):
        if kind != "console":
            write(project / block.partition("\n")[0].removeprefix("# "), block)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
            command = re.sub("^python", sys.executable, re.sub("^liftgate", "python -m liftgate", command))
            done = subprocess.run(command, shell=True, cwd=project, capture_output=True, text=True)
            printed = " ".join((done.stdout + done.stderr).split())
            assert all(" ".join(line.split()) in printed for line in shown.splitlines()), (command, printed)


def _add_archive(project):
    """Its logs then expire, so its results can only come from the archive. Its judge is never called."""
    judge = {"model": "flash-001", "base_url": "https://judge.invalid/v1", "api_key_env": "OPENAI_API_KEY"}
    write(project / "experiments/archived.yaml", LIVE | {"judge": judge})
    logs = defaultdict(list)
    for number in range(100):
        _add_turn(logs, "archived", number, "control" if number < 50 else "treatment")
    _export(project, logs)
    output_of("archive", "archived", "--project", project)
    for log in logs:
        (project / "logs" / log / "export.csv").unlink()


def _add_other_decisions(project):
    """Everything in the tutorial ships. These give `gate` its other exit codes, and use the logs' other columns."""
    logs = defaultdict(list)
    for name, treated in (("fewer_purchases", 50), ("lopsided", 5)):
        write(project / f"experiments/{name}.yaml", LIVE)
        for number in range(50 + treated):
            _add_turn(logs, name, number, "control" if number < 50 else "treatment")
    design = {"kind": "offline", "arms": ["before", "after"], "primary": "pass_rate", "grader": "judge"}
    write(project / "experiments/no_difference.yaml", design)
    for offset, arm in enumerate(design["arms"]):
        for case in range(40):
            run = {"invocation_id": f"{arm}-{case}", "ts": "2026-03-05T10:00:00Z"}
            trial = {"experiment": "no_difference", "arm": arm, "case_id": case, "trial": 1, "status": "ok"}
            logs["trials"].append(trial | run | {"latency_ms": 500 + case, "input": f"q{case}", "output": f"a{case}"})
            logs["scores"].append(run | {"grader": "judge", "score": int((case + offset) % 4 > 0)})
    _export(project, logs)


def _export(project, logs):
    for log, rows in logs.items():
        (project / "logs" / log).mkdir(exist_ok=True)
        with (project / "logs" / log / "export.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def _add_turn(logs, experiment, number, arm):
    user, turn = f"{experiment}-{number:03}", {"invocation_id": f"{experiment}-turn-{number}"}
    session = {"user_id": user, "session_id": f"{user}-session"}
    served = {"ts": "2026-03-09T10:00:00Z", "experiment": experiment, "arm": arm, "assigned_arm": arm}
    logs["exposures"].append(session | turn | served)
    for call, status, cost in ((1, "ok", None), (2, "ok", 0.002), (3, "error", 0.001)):
        finished = turn | {"ts": "2026-03-09T10:00:02Z", "call_id": call, "status": status}
        tokens = {"input_tokens": 900 + number, "cached_tokens": 300, "output_tokens": 40, "cost_usd": cost}
        logs["model_calls"].append(finished | {"model_version": "flash-001"} | tokens)
        logs["tool_calls"].append(finished | {"tool": "lookup_order"})
    for event in (1, 2):
        purchase = {"event": "purchase", "event_id": event, "value": (20 if arm == "control" else 10) + number % 7}
        logs["outcomes"].append(session | {"ts": "2026-03-09T10:05:00Z"} | purchase)
