"""What was published for a project, in a form that depends on neither the date nor the wording."""

import json
from unittest.mock import ANY

from pytest import approx

from liftgate import serve
from releases.public import liftgate, query

# These are stored, so even their words must stay.
HISTORIES = ("design_history", "decision_history", "variant_history", "eval_runs", "setting_history", "canary_events")
# These are worked out again by each run.
FIGURES = ("experiments", "decisions", "metric_results", "arm_results", "enrolments", "shadow_funnel", "user_sums")
FIGURES += ("variants", "variant_status", "variant_evidence", "proposals", "judge_results")
PROSE = {"reason", "note", "detail", "next_step", "stages", "evidence", "missing", "meaning", "warnings"}
# These matter only through the check that no design counts as changed.
INTERNAL = {"registered", "basis"}
# A new record, built-in metric or stage is an addition.
MAY_GROW = (*HISTORIES, "metric_results", "shadow_funnel")
# A sample keeps the record small.
SAMPLES = {"user_sums": "where user_id like '%00'", "setting_history": "where experiment = 'replies'"}


def published(project):
    tables = {}
    for table in (*HISTORIES, *FIGURES):
        rows = query(project, f"from {table} {SAMPLES.get(table, '')}")
        left_out = PROSE | INTERNAL if table in FIGURES else ()
        tables[table] = [{name: value for name, value in row.items() if name not in left_out} for row in rows]
    return tables


def served(project):
    """Returns what a few users get from each agent of serving.json."""
    agents = json.loads((project / "serving.json").read_text())["agents"]
    given = {agent: [serve(f"user-{n}", project=project, agent=agent) for n in range(4)] for agent in agents}
    return {
        agent: [f"{found.experiment} {found.arm} {found.digest} {found.config}" for found in users]
        for agent, users in given.items()
    }


def gate_codes(project):
    names = [*sorted(path.stem for path in project.glob("experiments/*.yaml")), "no_such_experiment"]
    return {name: liftgate("gate", name, "--project", project).code for name in names}


def differences(table, released, today):
    """Rows that only one side has, in the release's columns. Sums are added up in no fixed order, so floats vary."""
    unmatched, lost = [{name: row.get(name) for name in released[0]} for row in today], []
    for row in released:
        # What a metric without an estimate is called is wording.
        if table == "metric_results" and row["diff"] is None:
            row = {name: ANY if name == "verdict" else value for name, value in row.items()}
        close = row | {name: approx(x, rel=1e-6, abs=1e-12) for name, x in row.items() if isinstance(x, float)}
        if close in unmatched:
            unmatched.remove(close)
        else:
            lost.append(f"the release published {row}")
    return lost + [f"today's code publishes {row}" for row in unmatched if table not in MAY_GROW]
