"""Each variant's way through the stages, as the terminal and the pages show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.padding import Padding

from liftgate.decide.readiness import MISSING, VariantEvidence, VariantStatus
from liftgate.design.stages import STAGE_NAMES
from liftgate.logs.versions import ACTIVE, CANDIDATE
from liftgate.report.terminal import COLOURS, console, plain

NOT_COUNTED = "not counted"


@dataclass(frozen=True)
class StageLine:
    stage: str
    result: str
    experiment: str = ""
    context: str = ""
    reason: str = ""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Card:
    status: VariantStatus
    lines: list[StageLine]

    @property
    def aside(self) -> str:
        status = self.status
        parts = [status.digest, f"agent {status.agent}", "the control" if status.is_control else status.status]
        return ", ".join([*parts, *([f"proposal {status.proposal} is open"] if status.proposal else [])])

    @property
    def missing(self) -> str:
        """The stages that it lacks altogether. Each of the others has a line with its result."""
        lacking = filter(None, (self.status.missing or "").split(", "))
        return ", ".join(STAGE_NAMES[stage] for stage in lacking if self.status.stages[stage] == MISSING)


def cards(
    published: Iterable[tuple[VariantStatus, Sequence[VariantEvidence]]], *, past_too: bool = False
) -> list[Card]:
    """Past versions are those that were replaced, as the active one or in their file."""
    return [
        Card(status, [line for stage in STAGE_NAMES for line in _lines(status, stage, evidence)])
        for status, evidence in published
        if past_too or status.status == ACTIVE or status.proposal or (status.is_current and status.status == CANDIDATE)
    ]


def _lines(status: VariantStatus, stage: str, evidence: Sequence[VariantEvidence]) -> list[StageLine]:
    lines = []
    for row in (row for row in evidence if row.stage == stage):
        context = [f"against {row.baseline}" if row.baseline else "", f"as of {row.as_of}" if row.as_of else ""]
        result, reason = (NOT_COUNTED, row.discounted) if row.discounted else (row.decision, row.reason)
        place, warnings = ", ".join(filter(None, context)), "" if row.discounted else row.warnings or ""
        lines.append(StageLine(STAGE_NAMES[stage], result, row.experiment, place, reason, warnings.splitlines()))
    is_due = status.status == CANDIDATE and not status.is_control and status.shows(stage)
    return lines or ([StageLine(STAGE_NAMES[stage], MISSING)] if is_due else [])


def print_cards(shown: Iterable[Card]) -> None:
    out = console()
    for card in shown:
        out.print(plain(card.status.variant, "bold") + plain(f"  ({card.aside})", "dim"))
        for line in card.lines:
            source = ", ".join(filter(None, [line.experiment, line.context]))
            result = plain(line.result, COLOURS.get(line.result, "yellow"))
            out.print(plain(f"  {line.stage}: ") + result + plain(f"  ({source})" if source else "", "dim"))
            if line.reason:
                out.print(Padding(plain(line.reason), (0, 0, 0, 4), expand=False))
            for warning in line.warnings:
                out.print(Padding(plain(f"Warning. {warning}", "yellow"), (0, 0, 0, 4), expand=False))
        if card.missing:
            out.print(plain(f"  Missing: {card.missing}"))
        out.print(plain(f"  Next step: {card.status.next_step}\n"), soft_wrap=True)
