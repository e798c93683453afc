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

    def count(own: str, metric: str, id_: str) -> Count:
        sums = [cases[id_] for values in (golden_set, again) if id_ in (cases := values.widest(own, metric))]
        return Count(sum(one.passes for one in sums), sum(one.scored for one in sums))

    if arm == control:
        failing = (id_ for id_, sums in golden_set.own(arm).items() if sums.scored and not sums.passes)
        yield from (
            Loss(id_, None, None, count(arm, "pass_rate", id_), True) for id_ in failing if id_ in evidence.must_pass
        )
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
        baseline, own = (golden_set.own(one, grader) for one in (design.control, arm))
        varies = any(0 < sums.passes < sums.scored for cases in (baseline, own) for sums in cases.values()) or any(
            sums.passes and baseline[id_].scored and not baseline[id_].passes
            for id_, sums in own.items()
            if id_ in baseline
        )
        return not varies and not any(evidence.rechecks)

    return {
        loss: "reproducible"
        if loss.is_required and loss.status == "unconfirmed" and is_steady(loss.grader)
        else loss.status
        for loss in found
    }


def must_pass(key: Dated, golden_set: GoldenSetValues, arm: str) -> MetricResult:
    """No statistics: one reproducible loss fails."""
    ids, control = sorted(golden_set.evidence.must_pass), golden_set.design.control
    required = statuses(golden_set, (loss for loss in losses(golden_set, arm) if loss.is_required), arm)
    lost = {status: sorted({loss.case_id for loss, own in required.items() if own == status}) for status in NOUNS}
    own, theirs = (golden_set.own(one) for one in (arm, control))
    failing = [id_ for id_ in ids if id_ not in own or not own[id_].passes]
    unknown = [
        id_
        for id_ in failing
        if not (id_ in own and own[id_].scored) or not (arm == control or _answers(golden_set, control, id_))
    ]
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
        for cases in (theirs, own)
    ]
    place = key.experiment, key.as_of, arm, MUST_PASS, "guardrail"
    return MetricResult(*place, shares[0] if arm != control else None, shares[1], verdict=verdict, note=note)


def regressions(key: Dated, golden_set: GoldenSetValues, arm: str) -> Iterator[Regression]:
    for loss, status in statuses(golden_set, losses(golden_set, arm), arm).items():
        if loss.before:
            place = key.experiment, key.as_of, arm, loss.case_id, loss.grader
            yield Regression(
                *place, *loss.before, *loss.now, loss.is_required, status, is_rerun_for(golden_set, loss.grader)
            )


def summary(rows: Sequence[Regression]) -> str:
    """Return such as "2 reproducible regressions, 1 flaky case". A case counts once, by its gravest grader."""
    gravest: dict[str, str] = {}
    for status in ("flaky", "unconfirmed", "reproducible"):
        gravest |= {row.case_id: status for row in rows if (row.status or "unconfirmed") == status}
    counts = Counter(gravest.values())
    return ", ".join(counted(counts[status], noun) for status, noun in NOUNS.items() if counts[status])


def _answers(golden_set: GoldenSetValues, arm: str, case_id: str) -> int:
    sums = golden_set.own(arm).get(case_id)
    return sums.scored - sums.errors if sums else 0
