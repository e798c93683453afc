"""Each built-in metric of one arm, case by case."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liftgate.decide.cost_notes import FALSE_ZERO, default_priced, no_price
from liftgate.decide.golden_sets.evidence import Cases, GoldenSetEvidence
from liftgate.decide.live.comparisons import UNMETERED_SHARE_TO_WITHHOLD, noted
from liftgate.decide.wording import counted, level, percent
from liftgate.design.contracts import SOFT_VIOLATIONS, UNCHECKED_SHARE_TO_WITHHOLD
from liftgate.design.offline import OfflineDesign
from liftgate.stats.comparison import Comparison
from liftgate.stats.paired import CaseValues, compare_cases, corrected, ratio_terms
from liftgate.stats.ppi import FEWEST_LABELLED
from liftgate.stats.ratio import Array

# The sum, and the count of the trials that have it.
PARTS = {
    "mean_score": ("score", "scored"),
    "pass_rate": ("passes", "scored"),
    "error_rate": ("errors", "trials"),
    "latency_ms": ("latency_ms", "timed"),
    "cost_per_trial": ("cost_usd", "trials"),
    "tokens_per_trial": ("tokens", "trials"),
    "tool_error_rate": ("tool_errors", "trials"),
    SOFT_VIOLATIONS: ("soft_violations", "trials"),
    "completion_rate": ("completed", "trials"),
    "unsupported_call_rate": ("unsupported", "trials"),
    "attempted_effect_rate": ("effects", "trials"),
    "policy_violation_rate": ("policy_violations", "trials"),
    "escalation_rate": ("escalations", "trials"),
}
# Over the labelled trials: the grader's sum, and what the trusted grader adds to it.
CORRECTIONS = {
    "mean_score": ("labelled_score", "score_correction"),
    "pass_rate": ("labelled_passes", "pass_correction"),
}
AMOUNTS = ("latency_ms", "cost_per_trial", "tokens_per_trial")
UNCALLED_SHARE_TO_WITHHOLD = 0.05
UNMEASURED_SHARE_TO_WITHHOLD = 0.2


@dataclass(frozen=True)
class Values:
    """`values` is None when the metric cannot be estimated."""

    values: CaseValues | None
    note: str | None = None


def means(cases: Cases, ids: Sequence[str], part: str, count: str) -> Array:
    """NaN for a case that lacks it."""
    sums = [cases.get(id_) for id_ in ids]
    return np.array([getattr(one, part) / n if one and (n := getattr(one, count)) else np.nan for one in sums])


class GoldenSetValues:
    def __init__(self, design: OfflineDesign, evidence: GoldenSetEvidence) -> None:
        self.design, self.evidence = design, evidence

    def digest_of(self, arm: str) -> str | None:
        """Of the variant whose trials count."""
        return next((sums.variant_digest for sums in self.own(arm).values()), None)

    def own(self, arm: str) -> Cases:
        return self.evidence.arms[self.design.logged_arms.index(arm)]

    def widest(self, arm: str, metric: str = "pass_rate") -> Cases:
        """A stand-in's cases, for the metrics in which it stands in."""
        return self.own(self.design.stand_ins.get(arm, arm) if metric in CORRECTIONS else arm)

    def ids(self, metric: str, *arms: str) -> list[str]:
        count = PARTS[metric][1]
        having = ({id_ for id_, sums in self.widest(arm, metric).items() if getattr(sums, count)} for arm in arms)
        shared = set.intersection(*having)
        if self.design.kind != "offline" and metric in CORRECTIONS:
            # A failure always has a score, so outside the sample for grading only failures would count.
            shared &= {id_ for cases in self.evidence.arms for id_, sums in cases.items() if sums.graded}
        return sorted(shared)

    def pair(self, metric: str, control: CaseValues, treatment: CaseValues) -> Comparison:
        return compare_cases(control, treatment)

    def compare(self, metric: str, control: str, treatment: str) -> Comparison:
        ids = self.ids(metric, control, treatment)
        one, other = (self.of(metric, arm, ids) for arm in (control, treatment))
        comparison = self.pair(metric, one.values, other.values) if one.values and other.values else Comparison()
        for note in dict.fromkeys(filter(None, (other.note, one.note))):
            comparison = noted(comparison, note)
        return comparison

    def of(self, metric: str, arm: str, ids: Sequence[str] | None = None) -> Values:
        ids, cases = self.ids(metric, arm) if ids is None else ids, self.widest(arm, metric)
        if (log := self.design.metrics[metric].log) not in self.evidence.logs_present:
            return Values(None, f"There is no {log} log.")
        if not ids:
            return Values(None, f"No case has {'a latency' if metric == 'latency_ms' else 'a score'} in every arm.")
        terms = means(cases, ids, *PARTS[metric])
        if metric in CORRECTIONS and (self.design.trusted_grader or arm in self.design.stand_ins):
            return self._corrected(metric, arm, ids, terms)
        if metric == "tool_error_rate":
            calls = means(cases, ids, "tool_calls", "trials")
            return Values(ratio_terms(terms, calls)) if calls.any() else Values(None, f"{arm} has no tool calls.")
        note = None
        if metric == SOFT_VIOLATIONS and (unchecked := sum(one.soft_unchecked for one in cases.values())):
            trials = counted(unchecked, "trial")
            note = f"The logs lack the calls, times, cost or output to check the soft contracts on {trials} of {arm}."
            if unchecked > UNCHECKED_SHARE_TO_WITHHOLD * sum(one.trials for one in cases.values()):
                return Values(None, note)
        if log == "model_calls":
            is_known, note = _usage(metric, arm, cases)
            if not is_known:
                return Values(None, note)
        if metric in AMOUNTS:
            # Trials that timed out unmeasured would make an arm look fast and cheap.
            lacking = sum(
                one.trials - one.timed if log == "trials" else one.failed_without_calls for one in cases.values()
            )
            if share := lacking / sum(one.trials for one in cases.values()):
                fault = "have no latency" if log == "trials" else "failed with no call logged"
                note = f"{percent(share)} of the trials of {arm} {fault}."
            if share > UNMEASURED_SHARE_TO_WITHHOLD:
                return Values(None, note)
        if metric == "cost_per_trial" and (guessed := self._default_priced(arm)):
            note = f"{default_priced(guessed)} {note or ''}".strip()
        return Values(CaseValues(terms, None) if metric in AMOUNTS else CaseValues(terms), note)

    def _default_priced(self, arm: str) -> set[str | None]:
        index = self.design.logged_arms.index(arm)
        rows = self.evidence.priced_models
        return {row.model_version for row in rows if row.arm_index == index and row.has_default_price}

    def _corrected(self, metric: str, arm: str, ids: Sequence[str], terms: Array) -> Values:
        cases, plain = self.own(arm), level(self.design.metrics[metric].display_unit, float(terms.mean()))
        weights: Array
        if stand_in := self.design.stand_ins.get(arm):
            sampled, trusted, weights = terms, means(cases, ids, *PARTS[metric]), np.ones(len(ids))
        else:
            sampled, errors = (means(cases, ids, part, "labelled") for part in CORRECTIONS[metric])
            trusted, weights = sampled + errors, 1 - means(cases, ids, "errors", "scored")
        labelled = int(np.count_nonzero(~np.isnan(trusted)))
        source = (
            f"its own runs of {counted(labelled, 'case')}"
            if stand_in
            else f"trusted scores in {counted(labelled, 'case')}"
        )
        if not weights.any():
            return Values(CaseValues(terms))
        if labelled < FEWEST_LABELLED:
            return Values(None, f"{arm} has {source}, and the correction needs {FEWEST_LABELLED}.")
        return Values(
            corrected(terms, sampled, trusted, weights),
            f"{arm} is corrected from {stand_in or 'the grader'}'s {plain} by {source}.",
        )


def _usage(metric: str, arm: str, cases: Cases) -> tuple[bool, str | None]:
    """Whether the cost or the tokens are known, and a note. What is unknown must not pass for zero."""
    sums, is_cost = list(cases.values()), metric == "cost_per_trial"
    if is_cost and (models := {one.unpriced_model for one in sums} - {None}):
        return False, no_price(models)
    calls, uncalled = sum(one.model_calls for one in sums), sum(one.without_calls for one in sums)
    if not calls or uncalled > UNCALLED_SHARE_TO_WITHHOLD * sum(one.trials for one in sums):
        return False, f"{counted(uncalled, 'trial')} of {arm} have no model call. Check their invocation_id."
    lacking = sum(one.calls_without_cost if is_cost else one.calls_without_tokens for one in sums)
    if lacking > UNMETERED_SHARE_TO_WITHHOLD * calls:
        return False, f"{percent(lacking / calls)} of the model calls of {arm} lack a token count. {FALSE_ZERO}"
    return True, "A few trials log no usage, which counts as 0." if lacking or uncalled else None
