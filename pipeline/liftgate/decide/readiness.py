"""How far a variant has come through the stages, and what to do next. Field names are the published column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from liftgate.decide.wording import listed
from liftgate.design.stages import STAGE_NAMES
from liftgate.logs.versions import ACTIVE, ARCHIVED, Proposal, Version

MISSING, NOT_RUN = "missing", "not run"
# One rejection outweighs any number of passes. A test that gave no answer does not outweigh one that did.
WEIGHTIEST_FIRST = ("reject", "ship", "collecting", "inconclusive", "invalid", NOT_RUN)


@dataclass(frozen=True)
class VariantEvidence:
    """One row per version of a variant and treatment arm that has its digest, or else its name."""

    variant: str
    """The file's name."""
    digest: str
    """Of its content."""
    stage: str
    """golden_set, shadow, canary or live."""
    experiment: str
    """The experiment: its design file's name."""
    arm: str
    """The arm that ran or served it."""
    baseline: str | None
    """The variant that it was compared with, where that is known."""
    as_of: date | None
    """The day of the newest decision."""
    decision: str
    """That decision, or not run."""
    reason: str
    """Its reason, or how to run it."""
    discounted: str | None
    """Why it does not count for this version. Null when it counts."""
    warnings: str | None = None
    """What the experiment's health checks warn of, one to a line."""


@dataclass(frozen=True)
class VariantStatus:
    """One row per version of a variant: how far it has come."""

    agent: str
    """The variant file's `agent`, or default."""
    variant: str
    """The file's name."""
    digest: str
    """Of its content."""
    status: str
    """CANDIDATE, ACTIVE or ARCHIVED."""
    is_current: bool
    """Whether its file still has this content."""
    golden_set: str
    """Of its golden sets: the first of reject, ship, collecting, inconclusive, invalid and not run that any says, or
    missing."""
    shadow: str
    """Of its shadows: the first of reject, ship, collecting, inconclusive, invalid and not run that any says, or
    missing."""
    live: str
    """Of its live tests: the first of reject, ship, collecting, inconclusive, invalid and not run that any says, or
    missing."""
    missing: str | None
    """The stages of require_stages, or else of the golden set, the shadow and the live test, at which it does not ship
    yet."""
    proposal: int | None
    """The number of its open proposal."""
    next_step: str
    """What to do with it."""
    canary: str = MISSING
    """Of its canaries: the first of reject, ship, collecting, inconclusive, invalid and not run that any says, or
    missing."""
    is_control: bool = False
    """Whether it is what users have for lack of any approval: the control of its agent's tests, and no treatment."""

    @property
    def stages(self) -> dict[str, str]:
        return {stage: getattr(self, stage) for stage in STAGE_NAMES}

    @property
    def summary(self) -> str:
        return "; ".join(f"{STAGE_NAMES[stage]}: {word}" for stage, word in self.stages.items() if self.shows(stage))

    def shows(self, stage: str) -> bool:
        """A canary is optional, so it is named only when there is one or one is required."""
        return stage != "canary" or self.canary != MISSING or stage in (self.missing or "")


@dataclass(frozen=True)
class Standing:
    """One version of a variant, with all that bears on it."""

    agent: str
    variant: str
    digest: str
    status: str
    is_current: bool
    """Whether its file still has this content."""
    evidence: Sequence[VariantEvidence]
    proposal: Proposal | None
    """Its open one, or else its last."""
    active: Version | None
    is_active_on_file: bool
    """Whether the active version's file still has it, and so can be a design's baseline."""
    required: Sequence[str]
    control: tuple[str, str] | None = None
    """The name and the digest of the control in the agent's furthest test."""

    @property
    def _is_control(self) -> bool:
        return not (self.active or self.evidence) and self.control == (self.variant, self.digest)

    def row(self) -> VariantStatus:
        words = {stage: row.decision if (row := self._weightiest(stage)) else MISSING for stage in STAGE_NAMES}
        is_in_play = (self.status not in (ACTIVE, ARCHIVED) and not self._is_control) or self._open_proposal
        usual = [stage for stage, word in words.items() if stage != "canary" or word != MISSING]
        wanted = (self.required or usual) if is_in_play else []
        lacking = [stage for stage in STAGE_NAMES if stage in wanted and words[stage] != "ship"]
        return VariantStatus(
            self.agent,
            self.variant,
            self.digest,
            self.status,
            self.is_current,
            words["golden_set"],
            words["shadow"],
            words["live"],
            missing=", ".join(lacking) or None,
            proposal=self._open_proposal,
            next_step=self._next_step(lacking),
            canary=words["canary"],
            is_control=self._is_control,
        )

    def _weightiest(self, stage: str) -> VariantEvidence | None:
        counted = (row for row in self.evidence if row.stage == stage and not row.discounted)
        return min(counted, key=lambda row: WEIGHTIEST_FIRST.index(row.decision), default=None)

    @property
    def _open_proposal(self) -> int | None:
        return self.proposal.proposal if self.proposal and self.proposal.status == "open" else None

    def _next_step(self, lacking: list[str]) -> str:
        rejection = next((row for row in self.evidence if row.decision == "reject" and not row.discounted), None)
        number = self._open_proposal
        if self.status == ACTIVE:
            if rejection:
                return f"{rejection.experiment} rejects it, and it is active. Consider `liftgate rollback --by NAME`."
            return "None: it is active."
        if self._is_control:
            return "None: it is the control that the others are compared with."
        if not self.is_current:
            return f"None: variants/{self.variant}.yaml does not have this version."
        if self.status == ARCHIVED and not number:
            return "None: another version has replaced it."
        if rejection:
            close = f", and close its proposal with `liftgate decline {number} --by NAME`" if number else ""
            return f"{rejection.experiment} rejects it. Fix the variant{close}."
        if self.proposal and self.proposal.status == "declined":
            return f"None: {self.proposal.person} declined it. New trials that ship would propose it again."
        warned = listed(dict.fromkeys(row.experiment for row in self.evidence if row.warnings and not row.discounted))
        approve = f"`liftgate approve {number} --by NAME`."
        if warned:
            approve += f" First read the warnings of {warned}."
        if lacking:
            optional = f" Or accept it as it is: {approve}" if number else ""
            return self._step_at(lacking[0]) + ("" if self.required else optional)
        if number:
            return f"Approve it: {approve}"
        if (golden := self._weightiest("golden_set")) and golden.decision == "ship":
            return f"Open a proposal: `liftgate eval {golden.experiment}` does, once that design has `cases` to run."
        return self._step_at("golden_set")

    def _step_at(self, stage: str) -> str:
        if found := self._weightiest(stage):
            if found.decision == NOT_RUN:
                return found.reason
            if found.decision == "collecting":
                return f"Wait for {found.experiment}, which is still collecting."
            return f"Settle {found.experiment}, which is {found.decision}; its reason says how."
        if stage == "shadow":
            return f"Shadow it: write a new shadow design with `candidate_digest: {self.digest}`."
        control = self.active.digest if self.active else self.control and self.control[1]
        served = f"`variants: {{control: {control}, treatment: {self.digest}}}`"
        if control in (None, self.digest):
            served = f"`variants` that name today's variant as the control, and {self.digest} as the treatment"
        if stage == "canary":
            return f"Release it to a few users: write a new canary design with {served}."
        if stage == "live":
            return f"Test it live: write a new online design with {served}, and run `liftgate size`."
        return self._golden_set_step()

    def _golden_set_step(self) -> str:
        baseline = self.active.variant if self.active else self.control and self.control[0]
        if not self.is_active_on_file:
            edit = "save this one under a new name, and " if baseline == self.variant else ""
            return (
                f"It needs the active version as its baseline, so {edit}put that back in variants/{baseline}.yaml. "
                "`liftgate variants --json` has its content."
            )
        for row in self.evidence:
            if row.stage == "golden_set" and row.baseline == baseline:
                return f"Run `liftgate eval {row.experiment}` again."
        arms = f"`arms: [{baseline}, {self.variant}]`"
        if not self.active and baseline in (None, self.variant):
            arms = f"`arms` that list today's variant first, and then {self.variant}"
        return f"Run a golden set: write an offline design with {arms}, and run `liftgate eval` on it."
