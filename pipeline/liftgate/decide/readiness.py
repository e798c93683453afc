"""How far a variant has come through the stages, and what to do next. Field names are the published column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from liftgate.design.stages import STAGE_NAMES
from liftgate.logs.versions import ACTIVE, CANDIDATE, Proposal

MISSING, NOT_RUN = "missing", "not run"
# One rejection outweighs any number of passes. A test that gave no answer does not outweigh one that did.
WEIGHTIEST_FIRST = ("reject", "ship", "collecting", "inconclusive", "invalid", NOT_RUN)


@dataclass(frozen=True)
class VariantEvidence:
    variant: str
    digest: str
    stage: str
    experiment: str
    arm: str
    baseline: str | None
    as_of: date | None
    decision: str
    reason: str
    discounted: str | None
    """Why it does not count for this version, if it does not."""


@dataclass(frozen=True)
class VariantStatus:
    agent: str
    variant: str
    digest: str
    status: str
    is_current: bool
    golden_set: str
    shadow: str
    live: str
    missing: str | None
    proposal: int | None
    next_step: str

    @property
    def stages(self) -> dict[str, str]:
        return {stage: getattr(self, stage) for stage in STAGE_NAMES}

    @property
    def summary(self) -> str:
        return "; ".join(f"{STAGE_NAMES[stage]}: {word}" for stage, word in self.stages.items())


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
    active: str | None
    """The name of its agent's active variant."""
    required: Sequence[str]

    def row(self) -> VariantStatus:
        words = {stage: one.decision if (one := self._weightiest(stage)) else MISSING for stage in STAGE_NAMES}
        lacking = [stage for stage in self.required or STAGE_NAMES if words[stage] != "ship"]
        lacking = [stage for stage in STAGE_NAMES if stage in lacking] if self.status != ACTIVE else []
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
            proposal=self.proposal.proposal if self.proposal else None,
            next_step=self._next_step(lacking),
        )

    def _weightiest(self, stage: str) -> VariantEvidence | None:
        counted = (one for one in self.evidence if one.stage == stage and not one.discounted)
        return min(counted, key=lambda one: WEIGHTIEST_FIRST.index(one.decision), default=None)

    def _next_step(self, lacking: list[str]) -> str:
        rejection = next((one for one in self.evidence if one.decision == "reject" and not one.discounted), None)
        if self.status == ACTIVE:
            if rejection:
                return (
                    f"It is active, though {rejection.experiment} rejects it. Consider `liftgate rollback --by NAME`."
                )
            return "None: it is active."
        if not self.is_current:
            return f"None: variants/{self.variant}.yaml no longer has this version."
        number = self.proposal.proposal if self.proposal else None
        if rejection:
            close = f", and close its proposal with `liftgate decline {number} --by NAME`" if number else ""
            return f"{rejection.experiment} rejects it. Mend the variant{close}."
        if self.status != CANDIDATE and not self.evidence:
            return "None: another version has replaced it."
        if lacking:
            optional = (
                f" Or accept it as it is: `liftgate approve {number} --by NAME`."
                if number and not self.required
                else ""
            )
            return self._step_at(lacking[0]) + optional
        if number:
            return f"Approve it: `liftgate approve {number} --by NAME`."
        if golden := self._weightiest("golden_set"):
            return (
                f"Open a proposal: `liftgate eval {golden.experiment}` does, when it ships against the active version."
            )
        return self._step_at("golden_set")

    def _step_at(self, stage: str) -> str:
        baseline = self.active or "BASELINE"
        if not (found := self._weightiest(stage)):
            return {
                "golden_set": f"Run a golden set: write an offline design with `arms: [{baseline}, {self.variant}]`, "
                "and run `liftgate eval` on it.",
                "shadow": f"Shadow it: write a shadow design with `candidate_digest: {self.digest}`.",
                "live": f"Test it live: write an online design with `variants: {{control: {baseline}, "
                f"treatment: {self.digest}}}`, and plan it with `liftgate size`.",
            }[stage]
        if found.decision == NOT_RUN:
            return found.reason
        if found.decision == "collecting":
            return f"Wait for {found.experiment}, which is still collecting."
        return f"Settle {found.experiment}, which is {found.decision}; its reason says how."
