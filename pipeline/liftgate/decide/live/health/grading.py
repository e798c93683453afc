"""Checks on the scores that decide: that both arms are graded alike, and that people have checked the judge."""

from collections.abc import Iterator

from liftgate.decide.checks import check
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import share_gaps
from liftgate.decide.live.what_if import hold_or_warn
from liftgate.decide.wording import listed, p_value, percent
from liftgate.design.checks import LIVE
from liftgate.tables.results import Finding, skipped

NO_GRADER = skipped("no deciding metric reads scores.")


@check("grading")
def grading(look: Look) -> Finding:
    design = look.design
    if not any(metric.grader for metric in design.deciding_metrics.values()):
        return NO_GRADER
    gaps = list(share_gaps(look, "grading"))
    for ratio, gap in gaps:
        if gap.p_value < design.srm_alpha:
            grader, graded = design.metrics[ratio.metric].grader, ratio.sums[1].name
            found = (
                f"{grader} has scored {percent(gap.control)} of the {graded} in "
                f"{design.control}, but {percent(gap.treatment)} in {gap.arm} ({p_value(gap.p_value)})."
            )
            fix = (
                "The turns that it missed may be the worst ones. Grade them. If you sampled the arms at different "
                "rates on purpose, say so under `accept: {grading: REASON}`."
            )
            return Finding("hold", gap.p_value, f"{found} {fix}")
    for p, name, arm in sorted(_unrepresentative_labels(look)):
        if p < design.srm_alpha:
            found = f"The labelled turns of {arm} are not like its other turns in {name} ({p_value(p)})."
            fix = "Only a random sample can correct a judge. Label the one that `liftgate judge` exports."
            return Finding("hold", p, f"{found} {fix}")
    return Finding("pass", min((gap.p_value for _, gap in gaps), default=None), "The arms are graded at one rate.")


def _unrepresentative_labels(look: Look) -> Iterator[tuple[float, str, str]]:
    design = look.design
    for name in design.deciding_metrics:
        for arm_index, arm in enumerate(design.arms):
            if (judged := look.judged(name, arm_index)) and (gap := judged.sums.sampling_gap()):
                yield gap.p_value * len(design.arms), name, arm


@check("unchecked_judge", LIVE)
def unchecked_judge(look: Look) -> Finding:
    design = look.design
    reading = {name: metric for name, metric in design.deciding_metrics.items() if "scores" in metric.logs}
    if not reading:
        return NO_GRADER
    if unchecked := [name for name, metric in reading.items() if not (metric.grader and design.trusted_grader)]:
        found = (
            f"A judge decides {listed(unchecked)}, and no trusted sample corrects it. It may favour one arm's style."
        )
        fix = "Have people label a sample, and name their grader as `trusted_grader` beside a `grader` metric."
        if design.primary not in unchecked:
            return Finding("warn", None, f"{found} {fix}")
        way_out = "If people gave these scores, name that grader. Or say why under `accept: {unchecked_judge: REASON}`."
        return Finding(hold_or_warn(look), None, f"{found} {fix} {way_out}")
    return Finding("pass", None, f"The scores of {design.trusted_grader} correct the judge.")
