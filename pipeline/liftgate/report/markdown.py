"""Results as Markdown."""

import re
from collections.abc import Iterable, Sequence

from liftgate.report.figures import effect, units
from liftgate.report.lines import metric_lines
from liftgate.tables.golden_sets import Winner
from liftgate.tables.results import Decision, HealthCheck
from liftgate.warehouse.publishing.reader import ExperimentTables


def summary(tables: ExperimentTables) -> str:
    """An experiment's newest day, for a pull request."""
    experiment, blocks = tables.experiment, []
    for row in tables.newest(Decision):
        blocks += [f"## {escape(row.experiment)}, {escape(row.arm)}: {row.decision}", escape(row.reason)]
        if lines := metric_lines(tables, row.arm):
            header = (
                "Metric",
                "Role",
                escape(experiment.control or ""),
                escape(row.arm),
                "Change",
                "Interval",
                "Verdict",
            )
            cells = (
                (one.name, one.aside, one.control, one.treatment, one.change, one.interval, one.verdict)
                for one in lines
            )
            blocks.append(table(header, cells))
            blocks += [escape(f"{one.name}: {one.note}") for one in lines if one.note]
        blocks.append(f"As of {row.as_of}. Counted: {units(row)}.")
    blocks += [escape(row.statement) for row in tables.all(Winner)]
    findings = [(row.check_name, row.status, row.detail) for row in tables.newest(HealthCheck) if row.status != "pass"]
    blocks.append(table(("Check", "Status", "Detail"), findings) if findings else "Every health check passes.")
    return "\n\n".join(blocks)


def decisions_table(rows: Iterable[Decision]) -> str:
    return table(
        ("Experiment", "Arm", "As of", "Decision", "Counted", "Primary metric", "Effect", "Reason"),
        (
            (row.experiment, row.arm, row.as_of, row.decision, units(row), row.primary_metric, effect(row), row.reason)
            for row in rows
        ),
    )


def checks_table(rows: Iterable[HealthCheck]) -> str:
    return table(
        ("Experiment", "As of", "Check", "Status", "Detail"),
        ((row.experiment, row.as_of, row.check_name, row.status, row.detail) for row in rows),
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(str(cell or "")) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape(text: str) -> str:
    """Keeps text on one line and free of markup. An underscore inside a word is no markup, and stays readable."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
