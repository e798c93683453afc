"""Each metric of one arm, unit by unit. A unit is a case, or a family of cases."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from liftgate.decide.cost_notes import UNKNOWN_USAGE_FIX, default_priced, no_price
from liftgate.decide.golden_sets.evidence import Cases, GoldenSetEvidence
from liftgate.decide.golden_sets.grades import graded_by, with_unscored_failing
from liftgate.decide.live.comparisons import UNMETERED_SHARE_TO_WITHHOLD, noted
from liftgate.decide.wording import counted, level, percent
from liftgate.design.contracts import SOFT_VIOLATIONS, UNCHECKED_SHARE_TO_WITHHOLD, UNKNOWN_USAGE
from liftgate.design.graders import split_metric
from liftgate.design.offline import AMOUNTS, OVER_CAP, TRIAL_METRICS, OfflineDesign
from liftgate.design.shadow import SHADOW_METRICS
from liftgate.stats.comparison import Comparison
from liftgate.stats.paired import CaseValues, compare_cases, corrected, ratio_terms
from liftgate.stats.ppi import FEWEST_LABELLED
from liftgate.stats.ratio import Array
from liftgate.stats.tails import unseen_outlier

PARTS = {name: metric.sums for name, metric in (TRIAL_METRICS | SHADOW_METRICS).items()}
# Over the labelled trials: the grader's sum, and what the trusted grader adds to it.
CORRECTIONS = {
    "mean_score": ("labelled_score", "score_correction"),
    "pass_rate": ("labelled_passes", "pass_correction"),
}
STALL_FACTOR = 5
STALLS_BY_CHANCE = 0.05
UNCALLED_SHARE_TO_WITHHOLD = 0.05
UNMEASURED_SHARE_TO_WITHHOLD = 0.2


@dataclass(frozen=True)
class Values:
    """`values` is None when the metric cannot be estimated."""

    values: CaseValues | None
    note: str | None = None


def parts_of(metric: str) -> tuple[str | None, str]:
    """The grader that a metric names, and the key of PARTS that it is made from."""
    return split_metric(metric.removesuffix(OVER_CAP))


def means(cases: Cases, ids: Sequence[str], part: str, count: str) -> Array:
    """NaN for a case that lacks it."""
    sums = [cases.get(id_) for id_ in ids]
    return np.array([getattr(case, part) / n if case and (n := getattr(case, count)) else np.nan for case in sums])


class GoldenSetValues:
    may_stop_early = False

    def __init__(self, design: OfflineDesign, evidence: GoldenSetEvidence, alpha_share: float = 1) -> None:
        self.design, self.evidence, self.alpha_share = design, evidence, alpha_share
        self._by_grader: dict[str | None, list[Cases]] = {}

    def among(self, ids: Collection[str]) -> "GoldenSetValues":
        arms = [{id_: sums for id_, sums in cases.items() if id_ in ids} for cases in self.evidence.arms]
        return GoldenSetValues(self.design, replace(self.evidence, arms=arms))

    def digest_of(self, arm: str) -> str | None:
        """Of the variant whose trials count."""
        return next((sums.variant_digest for sums in self.own(arm).values()), None)

    def arms(self, grader: str | None = None) -> list[Cases]:
        """With a grader's scores, or with the plain ones."""
        if grader not in self._by_grader:
            arms = graded_by(self.design, self.evidence.arms, grader)
            is_failing = self.design.unscored == "fail"
            self._by_grader[grader] = with_unscored_failing(self.design, arms) if is_failing else arms
        return self._by_grader[grader]

    def own(self, arm: str, grader: str | None = None) -> Cases:
        return self.arms(grader)[self.design.logged_arms.index(arm)]

    def widest(self, arm: str, metric: str = "pass_rate") -> Cases:
        """A stand-in's cases, for the metrics in which it stands in."""
        grader, plain = split_metric(metric)
        return self.own(self.design.stand_ins.get(arm, arm) if plain in CORRECTIONS else arm, grader)

    def in_order(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids)

    def ids(self, metric: str, *arms: str) -> list[str]:
        grader, plain = parts_of(metric)
        count = PARTS[plain][1]
        having = ({id_ for id_, sums in self.widest(arm, metric).items() if getattr(sums, count)} for arm in arms)
        shared = set.intersection(*having)
        if plain in CORRECTIONS and (grader or self.design.kind != "offline" or not self.design.needs_plain_scores):
            graded = {id_ for cases in self.arms(grader) for id_, sums in cases.items() if sums.graded}
            # A failure always has a score, so outside the sample for grading only failures would count.
            if self.design.kind != "offline" or not graded:
                shared &= graded
        return self.in_order(shared)

    def unit_of(self, case_id: str) -> str:
        return self.evidence.families.get(case_id, case_id)

    def unit_count(self, ids: Iterable[str]) -> int:
        return len(set(map(self.unit_of, ids)))

    def by_unit(self, ids: Sequence[str], values: Array) -> Array:
        """The mean of each unit's cases that have a value, in the order in which the units first appear."""
        numbers: dict[str, int] = {}
        units = np.array([numbers.setdefault(self.unit_of(id_), len(numbers)) for id_ in ids], np.int64)
        counts = np.bincount(units, ~np.isnan(values))
        return np.bincount(units, np.nan_to_num(values)) / np.where(counts, counts, np.nan)

    def pair(self, metric: str, control: CaseValues, treatment: CaseValues) -> Comparison:
        if metric not in AMOUNTS or treatment.span or self.design.role(metric) == "secondary" or metric == "latency_ms":
            return compare_cases(control, treatment)
        outlier = unseen_outlier(control.terms, treatment.terms, may_stop_early=self.may_stop_early)
        return compare_cases(control, treatment, outlier)

    def compare(self, metric: str, control: str, treatment: str) -> Comparison:
        ids = self.ids(metric, control, treatment)
        before, now = (self.of(metric, arm, ids) for arm in (control, treatment))
        comparison = self.pair(metric, before.values, now.values) if before.values and now.values else Comparison()
        notes = [now.note, before.note]
        if ids and len(ids) < max(len(self.ids(metric, arm)) for arm in (control, treatment)):
            notes.append(f"These values cover the {counted(len(ids), 'case')} that have this metric in both arms.")
        for note in dict.fromkeys(filter(None, notes)):
            comparison = noted(comparison, note)
        return comparison

    def of(self, metric: str, arm: str, ids: Sequence[str] | None = None) -> Values:
        ids, cases = self.ids(metric, arm) if ids is None else ids, self.widest(arm, metric)
        (grader, plain), log = parts_of(metric), self.design.metrics[metric].log
        if log not in self.evidence.logs_present:
            return Values(None, f"There is no {log} log.")
        if not ids:
            return Values(None, f"No case has {'a latency' if plain == 'latency_ms' else 'a score'} in every arm.")
        by_case = means(cases, ids, *PARTS[plain])
        terms = self.by_unit(ids, by_case)
        if plain in CORRECTIONS and ((self.design.trusted_grader and not grader) or arm in self.design.stand_ins):
            return self._corrected(metric, arm, ids, terms)
        if metric == "tool_error_rate":
            calls = self.by_unit(ids, means(cases, ids, "tool_calls", "trials"))
            return Values(ratio_terms(terms, calls)) if calls.any() else Values(None, f"{arm} has no tool calls.")
        note = None
        if metric == SOFT_VIOLATIONS and (unchecked := sum(sums.soft_unchecked for sums in cases.values())):
            trials = counted(unchecked, "trial")
            note = f"The logs lack the calls, times, cost or output to check the soft contracts on {trials} of {arm}."
            if unchecked > UNCHECKED_SHARE_TO_WITHHOLD * sum(sums.trials for sums in cases.values()):
                return Values(None, note)
        return self._amount(metric, arm, ids, by_case) if plain in AMOUNTS else Values(CaseValues(terms), note)

    def _amount(self, metric: str, arm: str, ids: Sequence[str], by_case: Array) -> Values:
        plain, cases, note = parts_of(metric)[1], self.own(arm), None
        is_latency = plain == "latency_ms"
        if not is_latency:
            is_known, note = _usage(plain, arm, cases, UNKNOWN_USAGE in self.design.accept)
            if not is_known:
                return Values(None, note)
        # Trials that timed out unmeasured would make an arm look fast and cheap.
        lacking = sum(sums.trials - sums.timed if is_latency else sums.failed_without_calls for sums in cases.values())
        if share := lacking / sum(sums.trials for sums in cases.values()):
            fault = "have no latency" if is_latency else "failed with no call logged"
            note = f"{percent(share)} of the trials of {arm} {fault}."
        if share > UNMEASURED_SHARE_TO_WITHHOLD:
            return Values(None, note)
        if plain == "cost_per_trial" and (guessed := self._default_priced(arm)):
            note = f"{default_priced(guessed)} {note or ''}".strip()
        if not (cap := self.design.caps.get(plain)):
            if is_latency and self.design.role(metric) != "secondary":
                by_case, stalls = self._without_stalls(arm, ids, by_case)
                note = " ".join(filter(None, [stalls, note])) or None
            return Values(CaseValues(self.by_unit(ids, by_case), None), note)
        if metric != plain:
            return Values(CaseValues(self.by_unit(ids, (by_case > cap) * 1.0)))
        if np.median(by_case) >= cap:
            found = f"Most cases of {arm} are above the cap, which would hide any change."
            return Values(None, f"{found} Raise `caps.{plain}`.")
        return Values(CaseValues(self.by_unit(ids, by_case.clip(0, cap)), (0.0, cap)), note)

    def _without_stalls(self, arm: str, ids: Sequence[str], latencies: Array) -> tuple[Array, str | None]:
        """One stall can be most of a mean, and would leave any limit open. So chance stalls are cut short."""
        baseline, *others = (means(self.own(side), ids, *PARTS["latency_ms"]) for side in self.design.logged_arms)
        cap = STALL_FACTOR * float(np.median(baseline))
        if not cap > 0 or not (stalls := int((latencies > cap).sum())):
            return latencies, None
        found = f"{arm} is slow in {counted(stalls, 'case')}, for up to {level('ms', float(latencies.max()))}."
        # They are chance only if the baseline has such stalls too, and no candidate has clearly more.
        if baseline.max() < 2 * cap:
            return latencies, found
        for candidate in others:
            changes = np.nan_to_num(candidate - baseline)[np.fmax(candidate, baseline) > cap]
            if special.bdtr((changes < 0).sum(), (changes != 0).sum(), 0.5) < STALLS_BY_CHANCE:
                return latencies, found
        return latencies.clip(max=cap), f"{found} Those count as {level('ms', cap)}, five times the baseline's median."

    def _default_priced(self, arm: str) -> set[str | None]:
        index = self.design.logged_arms.index(arm)
        rows = self.evidence.priced_models
        return {row.model_version for row in rows if row.arm_index == index and row.has_default_price}

    def _corrected(self, metric: str, arm: str, ids: Sequence[str], terms: Array) -> Values:
        (grader, name), shown = parts_of(metric), level(self.design.metrics[metric].display_unit, float(terms.mean()))

        def of_units(part: str, count: str) -> Array:
            return self.by_unit(ids, means(self.own(arm, grader), ids, part, count))

        weights: Array
        if stand_in := self.design.stand_ins.get(arm):
            sampled, trusted, weights = terms, of_units(*PARTS[name]), np.ones(len(terms))
        else:
            sampled, errors = (of_units(part, "labelled") for part in CORRECTIONS[name])
            trusted, weights = sampled + errors, 1 - of_units("errors", "scored")
        labelled = int(np.count_nonzero(~np.isnan(trusted)))
        source = f"{'its own runs of' if stand_in else 'trusted scores in'} {counted(labelled, 'case')}"
        if not weights.any():
            return Values(CaseValues(terms))
        if labelled < FEWEST_LABELLED:
            return Values(None, f"{arm} has {source}, and the correction needs {FEWEST_LABELLED}.")
        note = f"{arm} is corrected from {stand_in or 'the grader'}'s {shown} by {source}."
        return Values(corrected(terms, sampled, trusted, weights), note)


def _usage(metric: str, arm: str, cases: Cases, is_accepted: bool) -> tuple[bool, str | None]:
    """Whether the cost or the tokens are known, and a note. What is unknown must not pass for zero."""
    sums, is_cost = list(cases.values()), metric == "cost_per_trial"
    if is_cost and (models := {case.unpriced_model for case in sums} - {None}):
        return False, no_price(models)
    calls, uncalled = sum(case.model_calls for case in sums), sum(case.without_calls for case in sums)
    if not calls or uncalled > UNCALLED_SHARE_TO_WITHHOLD * sum(case.trials for case in sums):
        return False, f"{counted(uncalled, 'trial')} of {arm} have no model call. Check their invocation_id."
    lacking = sum(case.calls_without_cost if is_cost else case.calls_without_tokens for case in sums)
    if lacking > UNMETERED_SHARE_TO_WITHHOLD * calls and not is_accepted:
        found = f"{percent(lacking / calls)} of the model calls of {arm} lack a token count or a cost."
        return False, f"{found} {UNKNOWN_USAGE_FIX}"
    return True, "Some trials log no usage, which counts as 0." if lacking or uncalled else None
