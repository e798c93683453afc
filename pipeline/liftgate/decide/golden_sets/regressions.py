"""The cases on which a candidate does worse than its baseline, and whether running them again shows the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import fold
from liftgate.design.graders import split_metric
from liftgate.design.offline import MUST_PASS
from liftgate.tables.golden_sets import Dated, Regression
from liftgate.tables.results import MetricResult

TRIALS_TO_CONFIRM, BASELINE_PASSES = 5, 4
"""A loss is reproducible if the candidate passes none of five trials, and the baseline four of five."""
Status = Literal["reproducible", "flaky", "unconfirmed"]
NOUNS = {"reproducible": "reproducible regression", "flaky": "flaky case", "unconfirmed": "unconfirmed regression"}


class Count(NamedTuple):
    passes: int
    scored: int


@dataclass(frozen=True)
class Loss:
    """One case by one grader, with its reruns."""

    case_id: str
    grader: str | None
    before: Count | None
    """None for an arm that stands alone."""
    now: Count
    is_required: bool

    @property
    def status(self) -> Status:
        passes, scored = self.before or (0, 0)
        if self.now.passes or (scored - passes) * TRIALS_TO_CONFIRM > max(scored, TRIALS_TO_CONFIRM):
            return "flaky"
        return "unconfirmed" if any(self.lacking) else "reproducible"

    @property
    def lacking(self) -> tuple[int, int]:
        """The passes of the baseline, and the failures of the candidate, that would make it reproducible."""
        passes = self.before.passes if self.before else BASELINE_PASSES
        return max(BASELINE_PASSES - passes, 0), max(TRIALS_TO_CONFIRM - self.now.scored, 0)


def losses(golden_set: GoldenSetValues, arm: str) -> Iterator[Loss]:
    """Yield each case and grader by which the arm passed less often before any rerun. Alone, it must pass at all."""
    design, evidence, control = golden_set.design, golden_set.evidence, golden_set.design.control
    again = GoldenSetValues(design, replace(evidence, arms=evidence.rechecks or [{} for _ in evidence.arms]))

    def count(side: str, metric: str, id_: str) -> Count:
        sums = [cases[id_] for values in (golden_set, again) if id_ in (cases := values.widest(side, metric))]
        return Count(sum(case.passes for case in sums), sum(case.scored for case in sums))

    if arm == control:
        for id_, sums in golden_set.own(arm).items():
            if sums.scored and not sums.passes and id_ in evidence.must_pass:
                yield Loss(id_, None, None, count(arm, "pass_rate", id_), True)
        return
    for metric in design.metrics:
        grader, plain = split_metric(metric)
        if plain != "pass_rate":
            continue
        for id_ in golden_set.ids(metric, control, arm):
            before, now = (golden_set.widest(one, metric)[id_] for one in (control, arm))
            if now.passes * before.scored < before.passes * now.scored:
                is_required = id_ in evidence.must_pass and (not grader or is_rerun_for(golden_set, grader))
                yield Loss(id_, grader, count(control, metric, id_), count(arm, metric, id_), is_required)


def is_rerun_for(golden_set: GoldenSetValues, grader: str | None) -> bool:
    """The design's own grader and those that decide are. A pairwise one has no pass of the baseline to repeat."""
    design = golden_set.design
    grading = design.grading_of(grader or design.grader)
    is_deciding = not grader or fold(grader) in map(fold, design.deciding_graders)
    return is_deciding and not (grading and grading.pairwise) and not design.stand_ins


def statuses(golden_set: GoldenSetValues, found: Iterable[Loss], arm: str) -> dict[Loss, Status]:
    """Where nothing in a recorded set varies by chance, one trial tells as much as five."""
    evidence, design = golden_set.evidence, golden_set.design

    @cache
    def is_steady(grader: str | None) -> bool:
        baseline, candidate = golden_set.own(design.control, grader), golden_set.own(arm, grader)
        is_flaky = any(0 < sums.passes < sums.scored for cases in (baseline, candidate) for sums in cases.values())
        failed = {id_ for id_, sums in baseline.items() if sums.scored and not sums.passes}
        has_gain = any(sums.passes for id_, sums in candidate.items() if id_ in failed)
        return not (is_flaky or has_gain or any(evidence.rechecks))

    def status(loss: Loss) -> Status:
        is_settled = loss.is_required and loss.status == "unconfirmed" and is_steady(loss.grader)
        return "reproducible" if is_settled else loss.status

    return {loss: status(loss) for loss in found}


def must_pass(key: Dated, golden_set: GoldenSetValues, arm: str) -> MetricResult:
    """No statistics: one reproducible loss fails."""
    ids, control = sorted(golden_set.evidence.must_pass), golden_set.design.control
    required = statuses(golden_set, (loss for loss in losses(golden_set, arm) if loss.is_required), arm)
    lost = {status: sorted({loss.case_id for loss in required if required[loss] == status}) for status in NOUNS}
    candidate, baseline = golden_set.own(arm), golden_set.own(control)
    failing = [id_ for id_ in ids if id_ not in candidate or not candidate[id_].passes]
    graded = {id_ for id_, sums in candidate.items() if sums.scored}
    if arm != control:
        graded &= {id_ for id_, sums in baseline.items() if sums.scored != sums.errors}
    unknown = [id_ for id_ in failing if id_ not in graded]
    verdict, note = "pass", f"{arm} breaks none of the {counted(len(ids), 'case')} that must pass."
    if broken := lost["reproducible"]:
        verdict, note = "fail", f"{arm} breaks {counted(len(broken), 'case')} that must pass: {listed(broken)}."
    elif unknown:
        verdict = "inconclusive"
        note = f"These cases must pass, but one arm has no graded answer to them: {listed(unknown)}."
    elif open_ := lost["unconfirmed"]:
        verdict = "inconclusive"
        note = (
            f"These cases must pass, and {arm} failed them, but too few trials tell that from chance: {listed(open_)}. "
            f"Run them {TRIALS_TO_CONFIRM} times in each arm, as `liftgate eval` does."
        )
    elif not ids:
        verdict, note = "inconclusive", "No case meets `must_pass`."
    else:
        alike = [id_ for id_ in failing if id_ not in lost["flaky"]]
        note += f" It fails {listed(alike)}, as the baseline does." if alike else ""
        note += f" These are flaky: {listed(lost['flaky'])}." if lost["flaky"] else ""
    shares = [
        sum(bool(cases[id_].passes) for id_ in ids if id_ in cases) / len(ids) if ids else None
        for cases in (baseline, candidate)
    ]
    place = key.experiment, key.as_of, arm, MUST_PASS, "guardrail"
    return MetricResult(*place, shares[0] if arm != control else None, shares[1], verdict=verdict, note=note)


def regressions(key: Dated, golden_set: GoldenSetValues, arm: str) -> Iterator[Regression]:
    for loss, status in statuses(golden_set, losses(golden_set, arm), arm).items():
        if loss.before:
            place = key.experiment, key.as_of, arm, loss.case_id, loss.grader
            is_deciding = is_rerun_for(golden_set, loss.grader)
            yield Regression(*place, *loss.before, *loss.now, loss.is_required, status, is_deciding)


def summary(rows: Sequence[Regression]) -> str:
    """Return such as "2 reproducible regressions, 1 flaky case". A case counts once, by its gravest grader."""
    gravest: dict[str, str] = {}
    for status in ("flaky", "unconfirmed", "reproducible"):
        gravest |= {row.case_id: status for row in rows if (row.status or "unconfirmed") == status}
    counts = Counter(gravest.values())
    return ", ".join(counted(counts[status], noun) for status, noun in NOUNS.items() if counts[status])
