"""Markdown tables."""

import re
from collections.abc import Iterable, Sequence

from liftgate.decide.results import Decision, HealthCheck
from liftgate.report.figures import effect, users


def decisions_table(rows: Iterable[Decision]) -> str:
    return table(
        ("Experiment", "Arm", "As of", "Decision", "Users (control / arm)", "Primary metric", "Effect", "Reason"),
        (
            (row.experiment, row.arm, row.as_of, row.decision, users(row), row.primary_metric, effect(row), row.reason)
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
