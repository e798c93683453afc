"""A shadow is a golden set whose cases are requests, with an end to wait for and a funnel."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np

from liftgate.decide.actions import changed_writes
from liftgate.decide.checks import check
from liftgate.decide.fingerprints import Difference
from liftgate.decide.golden_sets.analysis import OfflineAnalysis
from liftgate.decide.golden_sets.evidence import GoldenSetEvidence
from liftgate.decide.golden_sets.health import behaviour_shift
from liftgate.decide.wording import counted, listed, number, p_value, percent
from liftgate.design.calendar import day_of
from liftgate.design.checks import SHADOW
from liftgate.design.fields import fold
from liftgate.design.plan import GoldenSet
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.records import DesignRecord, ShadowCount
from liftgate.stats.counts import sample_ratio
from liftgate.tables.golden_sets import FunnelStage
from liftgate.tables.results import Finding, skipped

SAMPLING_ALPHA, LOST_SHARE_TO_WARN = 0.005, 0.05
INELIGIBLE = "The design's `eligible` and `ineligible` leave out the others."
INCOMPARABLE = "They were left out, because `eligible` or `ineligible` could not compare one of their values."
LATER_STATE = "The candidate read live data that production may already have changed."
DEEDS = {
    "effects": "called a tool that writes",
    "escalations": "escalated",
    "policy_violations": "made a call that was refused or blocked",
}
LOSSES = {
    "shed": "The queue was full.",
    "expired": "They waited too long.",
    "filtered": "The privacy filter failed on them.",
    "forgotten": "Their users had been forgotten.",
    "after_stop": "They came after a stop.",
}


class ShadowAnalysis(OfflineAnalysis):
    nouns = "request", "user"

    def __init__(
        self,
        golden_set: GoldenSet,
        evidence: GoldenSetEvidence,
        history: Sequence[DesignRecord],
        counts: Sequence[ShadowCount],
        through: date,
        setting_changes: Sequence[str] = (),
    ) -> None:
        design = golden_set.design
        assert isinstance(design, ShadowDesign)
        super().__init__(golden_set, evidence, history, (), setting_changes)
        self.shadow = design
        self.has_shipped = any(row.decision == "ship" for row in evidence.decisions)
        self.records = [row for row in counts if row.experiment == design.logged_as and design.is_own(row.setup)]
        self.counts = Counter(evidence.not_run)
        for row in self.records:
            self.counts[row.stage] += round(row.amount)
        self.graded = {
            case
            for cases in evidence.arms
            for case, sums in cases.items()
            if sums.graded or (sums.graders and not design.grader)
        }
        if through < design.end:
            self.waiting = f"The shadow runs through {design.end}, and cannot ship before that day has ended."
            self.look_count = (design.end - design.start).days + 1

    def _caveats(self) -> list[str]:
        """Equal rates can hide that the arms act on different requests."""
        production, candidate = self.evidence.arms[0], self.evidence.arms[-1]
        shared, sentences = production.keys() & candidate.keys(), []
        for name, deed in DEEDS.items():
            theirs, ours = ({id_ for id_ in shared if getattr(arm[id_], name)} for arm in (production, candidate))
            for arm, alone in ((self.shadow.arms[-1], ours - theirs), (self.shadow.control, theirs - ours)):
                if alone:
                    sentences.append(f"In {counted(len(alone), 'request')}, only {arm} {deed}.")
        return sentences

    def details(self, text_from: date) -> Iterator[object]:
        yield from super().details(text_from)
        if self.has_trials or self.records:
            day = self.key.as_of if self.has_trials else self.shadow.start
            yield from (FunnelStage(self.name, day, *stage) for stage in self._stages())

    def _stages(self) -> Iterator[tuple[str, int, str]]:
        """Yield each stage of the funnel, with its number of requests and what to know about it."""
        ran, counts = list(self.evidence.arms[-1].values()), self.counts
        if self.records:
            yield "seen", counts["seen"], ""
            if counts["incomparable"]:
                yield "incomparable", counts["incomparable"], INCOMPARABLE
            has_ineligible = counts["seen"] > counts["eligible"] + counts["incomparable"]
            yield "eligible", counts["eligible"], INELIGIBLE if has_ineligible else ""
            share, declared = percent(counts["sampled"] / max(counts["eligible"], 1)), percent(self.shadow.sample_rate)
            yield "sampled", counts["sampled"], f"{share} of them, against a declared {declared}."
        for stage, text in LOSSES.items():
            if counts[stage] or stage in ("shed", "expired"):
                yield stage, counts[stage], text
        delay = ""
        if waits := [sums.queue_ms for sums in ran if sums.queue_ms is not None]:
            median, p95 = np.quantile(waits, [0.5, 0.95])
            delay = f"Queue delay: median {number(median)} ms, p95 {number(p95)} ms."
        yield "run", len(ran), delay
        yield "completed", sum(bool(sums.completed) for sums in ran), "The others count as failures."
        yield "graded", len(self.graded), ""
        yield "saw_later_state", sum(bool(sums.saw_later_state) for sums in ran), LATER_STATE
        blocked = Counter(
            row.detail for row in self.records if row.stage == "blocked" for _ in range(round(row.amount))
        )
        for target, count in blocked.most_common(20):
            yield "blocked", count, f"The candidate tried the {target}."


@check("shadow_stopped")
def _stopped(shadow: ShadowDesign, records: Sequence[ShadowCount]) -> Finding:
    reasons = {row.stage: row.detail for row in records if row.setup == shadow.arrangement}
    if "stop" in reasons:
        return Finding("hold", None, f"{reasons['stop']} Fix that, and give the design an `amended` reason to go on.")
    if "not_started" in reasons:
        stages = [row.stage for row in records if row.stage in ("not_started", "run")]
        found = f"A service could not start the shadow. {reasons['not_started']}"
        if stages[-1] == "run":
            return Finding("warn", None, f"{found} The shadow has run since.")
        return Finding("hold", None, f"{found} Fix that, and restart the service.")
    if "out_of_budget" in reasons:
        return Finding("warn", None, f"{reasons['out_of_budget']} Requests after that were not shadowed.")
    if not records:
        return skipped("Liftgate did not run this shadow.")
    return Finding("pass", None, "It has not stopped.")


@check("shadow_funnel")
def _funnel(shadow: ShadowDesign, counts: Counter[str], evidence: GoldenSetEvidence) -> Finding:
    eligible, sampled, rate = counts["eligible"], counts["sampled"], shadow.sample_rate
    test = sample_ratio([sampled, eligible - sampled], [rate, 1 - rate]) if rate < 1 else None
    if test and test.p_value < SAMPLING_ALPHA:
        found = f"{percent(sampled / eligible)} of eligible requests were sampled, not {percent(rate)}"
        return Finding("warn", test.p_value, f"{found} ({p_value(test.p_value)}). Check that request ids are unique.")
    lost = counts["shed"] + counts["expired"]
    if (share := lost / max(lost + len(evidence.arms[-1]), 1)) > LOST_SHARE_TO_WARN:
        found = f"{percent(share)} of the sample was shed or expired, so busy times are under-represented."
        return Finding("warn", share, f"{found} Lower sample_rate, or raise concurrency.")
    return Finding("pass", share, "The sample is as declared, and nearly all of it ran.")


@check("behaviour_shift", SHADOW)
def _behaviour_shift(
    differences: Mapping[str, Difference], shadow: ShadowDesign, evidence: GoldenSetEvidence, has_shipped: bool
) -> Finding:
    """A write with other arguments is another effect, which no rate of writes shows."""
    free_text = {fold(name): tool.free_text for name, tool in shadow.tools.items()}
    shift, way_out = behaviour_shift(differences, shadow), "say so under `accept: {behaviour_shift: REASON}`."
    if changed := changed_writes(evidence.writes, free_text):
        places = listed(f"{tool} in {what} ({counted(len(ids), 'request')})" for (tool, what), ids in changed.items())
        found = f"Where both wrote, {shadow.arms[-1]} differs from {shadow.control}: {places}."
        fix = "Read those cases on the page. List an argument that is prose under its tool's `free_text`."
        return Finding("hold", shift.value, f"{found} {fix} If the rest is right, {way_out}")
    expired = (write.arguments is None and day_of(write.ts_us) < evidence.text_from for write in evidence.writes)
    if not has_shipped and any(expired):
        found = "The arguments of some writes are older than raw_text_days, so they can no longer be compared."
        return Finding("hold", shift.value, f"{found} If they were right, {way_out}")
    return shift
