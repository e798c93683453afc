"""Results as Markdown."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from liftgate.agent.redaction.redactor import Redactor
from liftgate.decide.golden_sets import regressions
from liftgate.decide.wording import counted
from liftgate.design.checks import title_of
from liftgate.design.fields import fold
from liftgate.design.graders import split_metric
from liftgate.logs.evaluations import EvalRun
from liftgate.report.cases import calls_of
from liftgate.report.differences import marked_calls
from liftgate.report.evaluations import spending
from liftgate.report.figures import effect, units
from liftgate.report.lines import Line, metric_lines, segment_lines
from liftgate.tables.case_comparisons import CaseComparison
from liftgate.tables.details import MetricDefinition
from liftgate.tables.golden_sets import CaseResult, Regression, Winner
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.publishing.reader import ExperimentTables

MOST_REGRESSIONS, LONGEST_CELL = 100, 200
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is no markup, and stays readable.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these even after a backslash, so an invisible character breaks them up.
LINK_STARTS, WORD_JOINER = re.compile(r"(?i)@|(?:#|\bgh-)(?=\d)|:(?=//)|\bwww(?=\.)"), "\u2060"


def summary(tables: ExperimentTables) -> str:
    """An experiment's newest day, for a pull request."""
    blocks = []
    for row in tables.newest(Decision):
        blocks += [f"## {escape(row.experiment)}, {escape(row.arm)}: {row.decision}", escape(row.reason)]
        if lines := metric_lines(tables, row.arm):
            blocks.append(_results_table(tables, row.arm, ("Metric", "Role"), lines))
            blocks += [escape(f"{line.name}: {line.note}") for line in lines if line.note]
        blocks += _regressions(tables, row.arm) + _segments(tables, row.arm)
        blocks.append(f"As of {row.as_of}. Counted: {units(row)}.")
    blocks += [escape(row.statement) for row in tables.all(Winner)]
    findings = [
        (title_of(one.check_name), one.status, one.detail) for one in tables.newest(HealthCheck) if one.needs_attention
    ]
    blocks.append(table(("Check", "Status", "Detail"), findings) if findings else "Every health check passes.")
    for run in tables.all(EvalRun)[-1:]:
        commit = f" The baseline is the commit {run.baseline[:12]}." if run.baseline else ""
        blocks.append(escape(f"{spending(run)}{commit} {run.detail}"))
    return "\n\n".join(blocks)


def _regressions(tables: ExperimentTables, arm: str) -> list[str]:
    """The cases that must pass come first, then those of the graders that decide, and then the largest losses."""
    deciding = {split_metric(one.metric)[0] for one in tables.all(MetricDefinition) if one.role != "secondary"}
    rows = sorted(
        (row for row in tables.all(Regression) if row.arm == arm),
        key=lambda row: (
            not row.must_pass,
            row.status != "reproducible",
            row.grader not in deciding,
            row.treatment_passes / row.treatment_scored - row.control_passes / row.control_scored,
            row.case_id,
        ),
    )
    if not rows:
        return []
    # A shadow's texts are its users', and a summary may be read by anyone who can see the pull request.
    is_offline = tables.experiment.kind == "offline"
    texts = {row.case_id: row for row in tables.all(CaseResult) if row.arm == arm and is_offline}
    pairs = {row.case_id: row for row in tables.all(CaseComparison) if row.arm == arm and is_offline}
    cells = [
        (
            f"{row.case_id} (must pass)" if row.must_pass else row.case_id,
            row.status,
            row.grader,
            f"{row.control_passes} of {row.control_scored}",
            f"{row.treatment_passes} of {row.treatment_scored}",
            *map(_cut, (text.input, text.output) if (text := texts.get(row.case_id)) else ("", "")),
            *map(_cut, _why(pairs.get(row.case_id), row.grader)),
        )
        for row in rows[:MOST_REGRESSIONS]
    ]
    passes = f"{escape(tables.experiment.control or '')} passes", f"{escape(arm)} passes"
    header = "Case", "Is", "Grader", *passes, "Input", "An answer", "The grader says", "Other calls"
    blocks = [f"### {regressions.summary(rows)}", table(header, cells)]
    if more := len(rows) - len(cells):
        blocks.append(f"The table `regressions` has {counted(more, 'more row')}, one for each case and grader.")
    return blocks


def _why(pair: CaseComparison | None, grader: str | None) -> tuple[str, str]:
    """Return a grader's rationale, and the calls that differ. The design's own grader has a trial's first grade."""
    if not (pair and pair.control_trial and pair.treatment_trial):
        return "", ""
    theirs, ours = json.loads(pair.control_trial), json.loads(pair.treatment_trial)
    grades = (grade for grade in ours["grades"] if not grader or grade["grader"] == fold(grader))
    lost, added = (
        ", ".join(call for call, differs in marked_calls(calls_of(one), calls_of(other)) if differs)
        for one, other in ((theirs, ours), (ours, theirs))
    )
    calls = f"{added or 'no call'} in place of {lost or 'none'}" if lost or added else ""
    return next((grade["rationale"] or "" for grade in grades), ""), calls


def _cut(text: str | None) -> str:
    """An agent can repeat a key in its answer."""
    shown = str(Redactor((), ()).clean(text or "", None))
    return f"{shown[:LONGEST_CELL]}…" if len(shown) > LONGEST_CELL else shown


def _segments(tables: ExperimentTables, arm: str) -> list[str]:
    blocks = []
    for heading, lines in segment_lines(tables, arm).items() if tables.experiment.kind != "online" else ():
        blocks += [f"### {escape(heading)}", _results_table(tables, arm, ("Segment", "Size"), lines)]
    return blocks


def _results_table(tables: ExperimentTables, arm: str, titles: tuple[str, str], lines: Iterable[Line]) -> str:
    """`titles` are those of the first two columns."""
    header = *titles, escape(tables.experiment.control or ""), escape(arm), "Change", "Interval", "Verdict"
    cells = ((row.name, row.aside, row.control, row.treatment, row.change, row.interval, row.verdict) for row in lines)
    return table(header, cells)


def decisions_table(rows: Iterable[Decision], problems: Mapping[str, str] | None = None) -> str:
    decisions = table(
        ("Experiment", "Arm", "As of", "Decision", "Counted", "Primary metric", "Effect", "Reason"),
        (
            (row.experiment, row.arm, row.as_of, row.decision, units(row), row.primary_metric, effect(row), row.reason)
            for row in rows
        ),
    )
    return _with_problems(decisions, problems)


def checks_table(rows: Iterable[HealthCheck], problems: Mapping[str, str] | None = None) -> str:
    checks = table(
        ("Experiment", "As of", "Check", "Status", "Detail"),
        ((row.experiment, row.as_of, row.check_name, row.status, row.detail) for row in rows),
    )
    return _with_problems(checks, problems)


def _with_problems(results: str, problems: Mapping[str, str] | None) -> str:
    if not problems:
        return results
    note = "These experiments could not be decided. Any rows of theirs above are from their last good run."
    return "\n\n".join([results, note, table(("Experiment", "Problem"), problems.items())])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(str(cell or "")) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape(text: str) -> str:
    """Keep text on one line, and from acting as markup, a mention, a link or a terminal's command."""
    text = CONTROLS.sub(lambda found: ascii(found[0])[1:-1], " ".join(text.split()))
    return LINK_STARTS.sub(f"\\g<0>{WORD_JOINER}", MARKUP.sub(r"\\\g<0>", text))
