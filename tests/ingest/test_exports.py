"""The settings in docs/live-tests.md for another system's exports, and what is said while they are missing."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml

from helpers.scenarios import P95, PRICES, Scenario

PAGE = (Path(__file__).parents[2] / "docs/live-tests.md").read_text()
SETTINGS = yaml.safe_load(re.search(r"Point at your files.*?```yaml\n(.*?)```", PAGE, re.S)[1])


def test_local_times_do_not_ship_a_slower_arm_and_success_is_not_silently_a_failure(project):
    s = Scenario("triage")
    s.design(arms={"A": 1, "B": 1}, others={"p95": P95}, guardrails={"p95": {"relative": 0.1}})
    s.write(project)
    turns, calls, events = ["customer,variant,created_at,conversation,trace_id"], [], []
    for user in range(400):
        began, is_b = datetime(2026, 3, 2, 15, tzinfo=UTC) + timedelta(seconds=user), user % 2
        local = began.astimezone(ZoneInfo("America/New_York"))
        turns.append(f"u{user},{'AB'[is_b]},{local:%d/%m/%Y %H:%M:%S},c,t{user}")
        ended = began + timedelta(seconds=(1 + user / 200) * (1 + 2 * is_b))
        calls.append({"trace_id": f"t{user}", "time": ended, "model": "flash", "status": "success"})
        calls[-1] |= {"prompt_tokens": 9, "completion_tokens": 1}
        if user % 20 < (10, 3)[is_b]:
            events.append({"customer": f"u{user}", "time": local.replace(tzinfo=None), "type": "handoff"})
    project.write("exports/turns_1.csv", "\n".join(turns))
    project.write("logs/model_calls/a.parquet", calls)
    project.write("logs/outcomes/a.parquet", events)
    project.write("logs/lost.csv", "a,b")

    def run(**without):
        logs = {log: {k: v for k, v in own.items() if k != without.get(log)} for log, own in SETTINGS["logs"].items()}
        project.write("liftgate.yaml", {"prices": PRICES, "logs": logs})
        return project.command("run")

    printed = run(model_calls="ok_values")
    assert "ok_values" in printed.err
    assert "logs/lost.csv" in printed.err
    assert project.check("triage", "unanswered_turns").status == "warn"
    run(exposures="timezone")
    offset = project.check("triage", "clock_offset")
    assert project.decision("triage").decision == "inconclusive"
    assert offset.status == "hold"
    assert offset.value == 5
    run()
    assert project.decision("triage").decision == "reject"
    assert project.metric("triage", "m").control_value == 0.5
