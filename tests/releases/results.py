"""What was published for a project, in a form that depends on neither the date nor the wording."""

from unittest.mock import ANY

from pytest import approx

from releases.public import liftgate, query

# These are stored, so even their words must stay.
HISTORIES = ("design_history", "decision_history", "variant_history", "eval_runs")
# These are worked out again by each run.
FIGURES = ("experiments", "decisions", "metric_results", "arm_results", "enrolments", "shadow_funnel", "user_sums")
FIGURES += ("variants", "variant_status", "variant_evidence", "proposals")
PROSE = {"reason", "note", "detail", "next_step", "stages", "evidence", "missing", "meaning"}
# A new built-in metric or stage is an addition.
MAY_GROW = ("metric_results", "shadow_funnel")
# A sample keeps the record small. The other tables sum every user.
SAMPLES = {"user_sums": "where user_id like '%00'"}


def published(project):
    tables = {}
    for table in (*HISTORIES, *FIGURES):
        rows = query(project, f"from {table} {SAMPLES.get(table, '')}")
        left_out = PROSE if table in FIGURES else ()
        tables[table] = [{name: value for name, value in row.items() if name not in left_out} for row in rows]
    return tables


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
