"""The demo project: designs and simulated logs, which are then run like any others."""

from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.records import append_records
from liftgate.logs.writer import to_table
from liftgate.simulate import canary, golden_set, judged_turns, shadow_traffic
from liftgate.simulate.support_agent import END, MODEL, NEW_MODEL, RAMP, RAMP_SHARES, START, SupportAgent, salt

# A draw whose sample figures lie close to the true ones.
SEED = 154
MARKER = ".liftgate-demo"

HYPOTHESES = {
    "triage_v2": "The v2 triage instruction resolves more sessions without a handoff.",
    "streaming": "Streamed replies keep more users until their question is resolved.",
    "long_reasoning": "A larger reasoning budget resolves more sessions at a bearable cost.",
    "aa_check": "Both arms are the same agent, so nothing should differ.",
}
SETTINGS = f"""\
prices:
  {MODEL}: {{input: 0.30, cached_input: 0.075, output: 2.50}}
  {NEW_MODEL}: {{input: 0.30, cached_input: 0.075, output: 2.50}}
metrics:
  thumbs_down_rate: {{numerator: {{sessions_with: thumbs_down}}, denominator: sessions, better: lower}}
  cost_per_session: {{numerator: cost_usd, denominator: sessions, better: lower}}
"""
DESIGN = """\
kind: online
hypothesis: {hypothesis}
arms: {{control: 0.5, treatment: 0.5}}
salt: {salt}
start: {start}
end: {end}
outcome_window: 72h
cuped: {{days: 14}}
dimensions: [platform]
primary: resolution_rate
guardrails:
  cost_per_session: {{relative: 0.10}}
  p95_turn_latency: {{relative: 0.10}}
  tool_error_rate: {{absolute: 0.01}}
metrics:
  resolution_rate:
    numerator: {{sessions_without: [handoff, ticket_reopened, unanswered_turn]}}
    denominator: sessions
    better: higher
  cost_per_session: {{numerator: cost_usd, denominator: sessions, better: lower}}
  p95_turn_latency: {{quantile: 0.95, of: turn_latency_ms, better: lower}}
  tool_error_rate: {{numerator: tool_errors, denominator: tool_calls, better: lower}}
  turns_per_session: {{numerator: turns, denominator: sessions, better: lower}}
"""


def _ramp_design() -> str:
    first, *later = (
        (START + timedelta(day), f"{{control: {1 - share:g}, treatment: {share:g}}}")
        for day, share in RAMP_SHARES.items()
    )
    phases = "".join(f"  - {{from: {day}, arms: {arms}}}\n" for day, arms in later)
    return (
        f"kind: online\nhypothesis: Shorter answers get fewer thumbs down.\narms: {first[1]}\nphases:\n{phases}"
        f"salt: {salt(RAMP)}\nstart: {START}\nend: {END}\noutcome_window: 72h\n"
        "primary: thumbs_down_rate\nguardrails:\n  cost_per_session: {relative: 0.10}\n"
    )


def write_demo(folder: Folder) -> None:
    """A demo that is already there is kept, with any changes made to it."""
    marker = folder.root / MARKER
    if not marker.exists() and any(folder.root.glob("*")):
        raise LiftgateError(f"{folder.root}: is not empty, and is not a demo. Name a new folder with --project.")
    if marker.exists() and marker.read_text():
        return
    folder.experiments.mkdir(parents=True, exist_ok=True)
    marker.touch()
    live = SupportAgent(SEED).logs()
    judged = judged_turns.judged_logs(SEED, live["exposures"])
    live |= judged | {"exposures": pa.concat_tables([live["exposures"], judged["exposures"]])}
    for log, rows in live.items():
        (folder.logs / log).mkdir(parents=True, exist_ok=True)
        days = rows["ts"].cast(pa.date32())
        for day in pc.unique(days):
            pq.write_table(rows.filter(pc.equal(days, day)).sort_by("ts"), folder.logs / log / f"{day}.parquet")
    shadow_logs, funnel = shadow_traffic.shadow_logs(SEED)
    append_records(folder, funnel)
    for example, logs in ((golden_set, golden_set.golden_logs(SEED)), (shadow_traffic, shadow_logs)):
        for log, trial_rows in logs.items():
            (folder.logs / log).mkdir(exist_ok=True)
            pq.write_table(to_table(log, trial_rows), folder.logs / log / f"{example.NAME}.parquet")
        (folder.experiments / f"{example.NAME}.yaml").write_text(example.DESIGN)
    (folder.experiments / f"{judged_turns.NAME}.yaml").write_text(judged_turns.DESIGN)
    canary.write_canary(folder, SEED)
    (folder.experiments / f"{RAMP}.yaml").write_text(_ramp_design())
    folder.settings.write_text(SETTINGS)
    for name, hypothesis in HYPOTHESES.items():
        design = DESIGN.format(hypothesis=hypothesis, salt=salt(name), start=START, end=END)
        (folder.experiments / f"{name}.yaml").write_text(design)
    marker.write_text("Written whole by `liftgate demo`.\n")
