"""The cases on which a candidate does worse than its baseline, and those among them that must pass."""

from collections.abc import Iterator

from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.wording import counted, listed
from liftgate.design.graders import split_metric
from liftgate.design.offline import MUST_PASS
from liftgate.tables.golden_sets import Dated, Regression
from liftgate.tables.results import MetricResult


def broken_cases(golden_set: GoldenSetValues, arm: str) -> list[str]:
    """The must-pass cases that the baseline passes in half of its trials or more, and `arm` in none."""
    found = []
    for id_ in sorted(golden_set.evidence.must_pass):
        scored, passes = _counts(golden_set, arm, id_)
        before, passed_before = _counts(golden_set, golden_set.design.control, id_)
        if scored and not passes and (arm == golden_set.design.control or 0 < before <= 2 * passed_before):
            found.append(id_)
    return found


def must_pass(key: Dated, golden_set: GoldenSetValues, arm: str) -> MetricResult:
    """No statistics: one broken case fails."""
    ids, control = sorted(golden_set.evidence.must_pass), golden_set.design.control
    own, theirs = ({id_: _counts(golden_set, one, id_) for id_ in ids} for one in (arm, control))
    verdict, note = "pass", f"{arm} breaks none of the {counted(len(ids), 'case')} that must pass."
    failing = [id_ for id_ in ids if not own[id_][1]]
    if broken := broken_cases(golden_set, arm):
        verdict, note = "fail", f"{arm} breaks {counted(len(broken), 'case')} that must pass: {listed(broken)}."
    elif unknown := [id_ for id_ in failing if not own[id_][0] or not _answers(golden_set, control, id_)]:
        verdict = "inconclusive"
        note = f"These cases must pass, but one arm has no graded answer to them: {listed(unknown)}."
    elif not ids:
        verdict, note = "inconclusive", "No case meets `must_pass`."
    elif failing:
        note += f" It fails {listed(failing)}, as the baseline does."
    shares = [sum(passes > 0 for _, passes in one.values()) / len(ids) if ids else None for one in (theirs, own)]
    place = key.experiment, key.as_of, arm, MUST_PASS, "guardrail"
    return MetricResult(*place, shares[0] if arm != control else None, shares[1], verdict=verdict, note=note)


def regressions(key: Dated, golden_set: GoldenSetValues, arm: str) -> Iterator[Regression]:
    control = golden_set.design.control
    for metric in golden_set.design.metrics if arm != control else ():
        grader, plain = split_metric(metric)
        for id_ in golden_set.ids(metric, control, arm) if plain == "pass_rate" else ():
            before, now = (golden_set.widest(one, metric)[id_] for one in (control, arm))
            if now.passes * before.scored < before.passes * now.scored:
                more = (0, 0) if grader else _rechecks(golden_set, arm, id_)
                counts = before.passes, before.scored, now.passes + more[1], now.scored + more[0]
                is_required = not grader and id_ in golden_set.evidence.must_pass
                yield Regression(key.experiment, key.as_of, arm, id_, grader, *counts, is_required)


def _counts(golden_set: GoldenSetValues, arm: str, case_id: str) -> tuple[int, int]:
    """The trials with a score, and those that pass."""
    sums, (scored, passes) = golden_set.own(arm).get(case_id), _rechecks(golden_set, arm, case_id)
    return (scored + sums.scored, passes + sums.passes) if sums else (scored, passes)


def _rechecks(golden_set: GoldenSetValues, arm: str, case_id: str) -> tuple[int, int]:
    return golden_set.evidence.rechecks.get((golden_set.design.logged_arms.index(arm), case_id), (0, 0))


def _answers(golden_set: GoldenSetValues, arm: str, case_id: str) -> int:
    sums = golden_set.own(arm).get(case_id)
    return sums.scored - sums.errors if sums else 0
