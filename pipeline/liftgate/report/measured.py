"""The tables about a live test's judge, its phases, its effect on all users, and its recorded inputs."""

from liftgate.decide.wording import effect, level, level_or_blank, percent
from liftgate.report.figures import Rows
from liftgate.report.lines import leading_metric
from liftgate.tables.details import Effect, JudgeResult, MetricDefinition, OverallResult, PhaseResult, RecordedRelation
from liftgate.warehouse.publishing.reader import ExperimentTables

JUDGE_HEADER = ["Metric", "Arm", "Judged", "Labelled", "Judge alone", "Agreement", "Judge's bias", "More labels needed"]
OVERALL_HEADER = ["Metric", "Arm", "Users", "Control", "This arm", "Change and interval"]
PHASE_HEADER = ["Phase", "Share", "Users", "Control", "This arm", "Change and interval"]
RELATION_HEADER = ["Relation", "Arm", "Transcripts compared", "Related pairs", "With different answers"]


def judge_rows(tables: ExperimentTables) -> Rows:
    units = _units(tables)
    return [
        (
            row.metric,
            row.arm,
            f"{row.judged_turns:,}",
            f"{row.labelled_turns:,}",
            level(units[row.metric], row.judge_value),
            level_or_blank("share", row.agreement),
            _with_interval(units[row.metric], row.bias, row.bias_low, row.bias_high),
            "" if row.arm == tables.experiment.control else _labels_needed(row),
        )
        for row in tables.all(JudgeResult)
    ]


def _labels_needed(row: JudgeResult) -> str:
    if row.labels_needed is None:
        return "Labels alone would not settle it." if row.bias is not None else "At least 10 in each arm."
    return f"About {row.labels_needed:,}, if the estimate stays." if row.labels_needed else "None."


def overall_rows(tables: ExperimentTables) -> Rows:
    units = _units(tables)
    return [(row.metric, row.arm, *_effect_cells(row, units[row.metric])) for row in tables.all(OverallResult)]


def relation_rows(tables: ExperimentTables) -> Rows:
    return [
        (
            row.relation,
            row.arm,
            f"{row.compared:,} of {row.transcripts:,}",
            f"{row.pairs:,}",
            f"{row.broken_pairs:,} ({percent(row.broken_pairs / row.pairs)})" if row.pairs else "",
        )
        for row in tables.all(RecordedRelation)
    ]


def _effect_cells(row: Effect, unit: str) -> tuple[str, ...]:
    users = f"{row.control_units + row.treatment_units:,}"
    control, treatment = level_or_blank(unit, row.control_value), level_or_blank(unit, row.treatment_value)
    return users, control, treatment, _with_interval(unit, row.diff, row.ci_low, row.ci_high)


def _units(tables: ExperimentTables) -> dict[str, str]:
    return {row.metric: row.display_unit for row in tables.all(MetricDefinition)}


def _with_interval(unit: str, value: float | None, low: float | None, high: float | None) -> str:
    return "" if value is None else effect(unit, value, low, high)


def phase_rows(tables: ExperimentTables, arm: str) -> Rows:
    """Of the metric that decided."""
    name, units = leading_metric(tables, arm).metric, _units(tables)
    return [
        (f"{row.phase}, from {row.first_day}", percent(row.share), *_effect_cells(row, units[name]))
        for row in tables.all(PhaseResult)
        if (row.arm, row.metric) == (arm, name)
    ]
