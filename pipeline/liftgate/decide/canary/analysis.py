"""A canary's evidence in; its looks, its decision for each day, and what must now happen out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial

from liftgate.decide import used_prices
from liftgate.decide.analysis import analyse
from liftgate.decide.canary import reasons
from liftgate.decide.canary.health import StepSubject, blindness
from liftgate.decide.canary.looks import TREATMENT, StepLook, step_looks
from liftgate.decide.canary.plan import Canary
from liftgate.decide.estimates import metric_results
from liftgate.decide.live.contracts import contract_results, hard_contracts, hard_definitions, require_checked_outputs
from liftgate.decide.live.evidence import Evidence, Look
from liftgate.decide.live.recounts import Recounts
from liftgate.decide.live.row_fates import row_fates
from liftgate.decide.rule import Reason, Ruling
from liftgate.design.canary import ARMS, STALE_LOOKS
from liftgate.logs.canaries import CanaryEvent
from liftgate.logs.records import Violation
from liftgate.tables.canaries import CanaryLook
from liftgate.tables.details import TestedArm, definitions
from liftgate.tables.results import Decision, Finding, MetricResult
from liftgate.tables.unit_ids import without_unit_ids

FIGURES = ("metric", "control_value", "treatment_value", "diff", "ci_low", "ci_high", "verdict")


@dataclass(frozen=True)
class Judgement:
    """Of one look."""

    ruling: Ruling
    decision: Decision
    event: str | None = None
    """rollback, advance or ship, if it calls for one."""
    evidence: str = ""
    """What goes on record with that event."""
    blindness: str | None = None
    """Why the canary cannot be judged, if it cannot."""

    @property
    def only_waits_for_logs(self) -> bool:
        holding = {check.check_name for check in self.ruling.checks if check.status == "hold"}
        return not (self.event or self.blindness) and "stale_logs" in holding and holding <= {"stale_logs", "log_gaps"}


class CanaryAnalysis:
    def __init__(
        self,
        canary: Canary,
        evidence: Mapping[str, Evidence],
        changed: Finding,
        past_violations: Sequence[Violation] = (),
        now: datetime | None = None,
        recounts: Recounts | None = None,
    ) -> None:
        """`recounts` are those of the newest step."""
        self.past_violations, self.recounts = past_violations, recounts
        self.now = max(now or canary.rollout.moment, canary.rollout.moment)
        """When a rollback that this analysis calls for is withdrawn. The reason and the record must agree on it."""
        self.name, self.rollout, self.design, self.changed = canary.name, canary.rollout, canary.rollout.design, changed
        self.steps = [
            (run, test, evidence[test.name]) for run, test in zip(self.rollout.steps, canary.tests, strict=True)
        ]

    @cached_property
    def looks(self) -> list[StepLook]:
        """Logs that always lag never reach the newest look, so a step may pass at the last look that they do reach."""
        found = self._looks_until_harm()
        if not self.rollout.is_running:
            return found
        for count in range(len(found), max(len(found) - STALE_LOOKS - 1, 0), -1):
            if (look := found[count - 1]).run is not found[-1].run or look.at < look.run.due:
                break
            if not (judgement := self._judge(look, is_newest=True)).only_waits_for_logs:
                return found[:count] if judgement.event else found
        return found

    def _looks_until_harm(self) -> list[StepLook]:
        found = []
        for step in self.steps:
            for look in step_looks(self.design, *step, self.recounts if step is self.steps[-1] else None):
                found.append(look)
                if look.harms or any(one.verdict == "fail" for one in self._contracts(look)):
                    return found
        return found

    def _contracts(self, look: StepLook) -> list[MetricResult]:
        current = list(hard_contracts(self.name, look.counts, self.past_violations))
        return [breach for number, breach in self._breaches if number < look.run.number][:1] or current

    @cached_property
    def _breaches(self) -> list[tuple[int, MetricResult]]:
        """Of the steps that have passed. A turn may have broken a contract after their last look."""
        wholes = ((run, Look(test.design, evidence, test.design.end)) for run, test, evidence in self.steps[:-1])
        return [
            (run.number, result)
            for run, look in wholes
            for result in hard_contracts(self.name, look, self.past_violations)
            if result.verdict == "fail"
        ]

    @cached_property
    def judgements(self) -> dict[datetime, Judgement]:
        """Of each day's last look."""
        daily = {look.at.date(): look for look in self.looks}.values()
        return {look.at: self._judge(look, is_newest=look is self.looks[-1]) for look in daily}

    def _judge(self, look: StepLook, *, is_newest: bool) -> Judgement:
        day, ending = look.at.date(), self.rollout.ending if is_newest else None
        analysis = analyse(StepSubject(self.name, look, self.changed, self._contracts(look)))
        # Harm is acted on even when a check fails, so a canary rules on estimates that it may not show.
        ruling = Ruling(
            analysis.checks, analysis.estimates, may_ship=False, is_final=is_newest and not self.rollout.is_running
        )
        waits = [*ruling.failures, *ruling.holds, *reasons.waits(look, ruling.deciding)]
        harms = [reasons.finding(self.design, result) for result in ruling.deciding if result.verdict == "fail"]
        decision, event, said = ruling.decision, None, Reason(waits)
        blind = blindness(look, ruling) if is_newest and self.rollout.is_running and not harms else None
        if ending and ending.event == "rollback":
            decision, said = "reject", reasons.recorded_rollback(ending.detail)
        elif harms:
            # Taking a variant back is cheap, so a failed check does not keep harm from being acted on.
            decision, event = "reject", "rollback"
            said = Reason(harms, [], [reasons.ROLLED_BACK], ruling.failures)
        elif ending and ending.event == "stop":
            decision = "invalid" if ruling.failures else "inconclusive"
            effects = [reasons.finding(self.design, result) for result in ruling.deciding]
            said = Reason([ending.detail], caveats=ruling.failures or effects)
        elif is_newest and self.rollout.has_timed_out:
            said = Reason(
                ["The step did not pass in time, so the canary has ended and everyone gets the control."], waits
            )
        elif blind:
            said.next_step = [blind]
        elif is_newest and self.rollout.is_paused and not ending:
            resume = f"`liftgate canary resume {self.name}` lets it go on."
            said = Reason(["It is paused, and keeps its share."], [], [resume], waits)
        elif waits or not is_newest:
            if decision != "invalid" and not ruling.holds:
                said = Reason(["No guardrail shows harm."], next_step=waits)
        else:
            decision, event, outcome = self._passed(look, ruling)
            said = Reason([reasons.finding(self.design, result) for result in ruling.deciding], next_step=[outcome])
        if not (ending and ending.event == "rollback"):
            said.caveats = [reasons.place(look), *said.caveats]
        if decision not in ("reject", "invalid"):
            said.caveats += ruling.unguarded(self.design)
        said.caveats += [*ruling.acceptances, *ruling.amendments]
        evidence = str(said)
        if is_newest and decision == "reject":
            said.caveats.append(self._reach())
        cutoff = look.counts.leading.cutoff_date
        cutoff_day = cutoff.date() if isinstance(cutoff, datetime) else None
        row = ruling.row((self.name, "canary", day, ARMS[1]), said, cutoff_day, look.units, self.design)
        return Judgement(ruling, replace(row, decision=decision), event, without_unit_ids(evidence), blind)

    def _reach(self) -> str:
        """Say when a harmful variant was withdrawn, and how many users had it by then."""
        ends = [event.took_effect_at for event in self.rollout.events if event.event in ("rollback", "stop")]
        users = [sum(row.users for row in step.enrolments if row.arm_index == TREATMENT) for *_, step in self.steps]
        return reasons.reach(min(ends, default=self.now), users)

    def _passed(self, look: StepLook, ruling: Ruling) -> tuple[str, str | None, str]:
        """The decision, the event that it calls for, and what to say."""
        if look.is_of_last_step:
            share = reasons.share(look.run.step.share)
            kept = f"Every step has passed. It stays at {share} until an approval or a live test replaces it."
            return replace(ruling, may_ship=True).decision, None if self.rollout.ending else "ship", kept
        following = self.design.steps[look.run.number].share
        is_due = look.run.number == len(self.steps) and not self.rollout.ending
        grows = f"The step has passed, and the share grows to {reasons.share(following)}."
        return ruling.decision, "advance" if is_due else None, grows

    def _is_invalid(self, look: StepLook) -> bool:
        """A look's figures are those of its step so far, so none of an invalid step can be believed."""
        newest = self.looks[-1]
        return look.run is newest.run and self.judgements[newest.at].decision.decision == "invalid"

    def events(self) -> list[CanaryEvent]:
        """Those that are not on record yet."""
        rollout, now, found = self.rollout, datetime.now(UTC), []
        if rollout.steps and not rollout.newest("start"):
            first = self.design.steps[0].share
            detail = f"It starts at {reasons.share(first)}."
            found.append(
                CanaryEvent(now, self.name, "start", self.design.start, 1, first, detail, salt=self.design.salt)
            )
        for look in self.looks[-1:]:
            judgement, number, share = self.judgements[look.at], look.run.number, rollout.share
            is_harmful = judgement.decision.decision == "reject"
            event = partial(CanaryEvent, now, self.name, detail=judgement.evidence)
            if judgement.blindness and not rollout.is_suspended:
                found.append(event("suspend", rollout.moment, len(self.steps), 0))
            elif rollout.is_suspended and rollout.is_running and not (judgement.blindness or is_harmful):
                found.append(event("restore", rollout.moment, len(self.steps), share, detail=reasons.RESTORED))
            if judgement.event == "advance":
                found.append(event("advance", rollout.moment, number + 1, self.design.steps[number].share))
            elif judgement.event == "rollback":
                found.append(event("rollback", look.at, number, 0, withdrawn_at=self.now))
            elif judgement.event == "ship":
                found.append(event("ship", look.at, number, share))
        return found

    def rows(self) -> Iterator[object]:
        yield from (*definitions(self.name, self.design), *hard_definitions(self.name, self.design))
        yield from (TestedArm(self.name, arm, self.rollout.has_begun, None) for arm in ARMS)
        for judgement in self.judgements.values():
            yield from (*judgement.ruling.checks, judgement.decision)
            yield from judgement.ruling.metrics if judgement.decision.decision != "invalid" else ()
        for look in self.looks:
            decision = self.judgements[look.at].decision.decision if look.at in self.judgements else "collecting"
            place = self.name, look.at, look.run.number, look.run.step.share, decision, *look.units
            for result in metric_results(self.name, look.at.date(), look.guardrails):
                if self._is_invalid(look):
                    result = MetricResult(self.name, result.as_of, result.arm, result.metric, result.role, None, None)
                yield CanaryLook(*place, **{name: getattr(result, name) for name in FIGURES})
        if not self.looks and (ending := self.rollout.ending):
            key = self.name, "canary", ending.happened_at.date(), ARMS[1]
            ruling = Ruling((), (), may_ship=False, is_final=True)
            row = ruling.row(key, Reason([ending.detail]), None, (0, 0), self.design)
            yield replace(row, decision="reject") if ending.event == "rollback" else row
        for look in self.looks[-1:]:
            require_checked_outputs(look.counts)
            yield from (replace(one, as_of=look.at.date()) for one in contract_results(self.name, look.counts))
            earlier = (
                Look(step.design, evidence, min(look.counts.as_of, step.design.calendar.final_day))
                for _, step, evidence in self.steps[: look.run.number - 1]
            )
            yield from row_fates(self.name, *earlier, look.counts)
            _, test, evidence = self.steps[look.run.number - 1]
            yield from (replace(one, experiment=self.name) for one in used_prices.of_live_test(test, evidence))
