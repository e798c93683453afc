"""The check that a `trigger` or an `among` selects alike in all arms, as it does if no treatment can change it."""

from collections.abc import Iterator

from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import Gap, share_gaps
from liftgate.decide.wording import p_value, percent
from liftgate.stats.counts import independence
from liftgate.tables.results import Finding, not_checked

FIX = (
    "So the arms' selected sessions are not comparable. Select on something that is settled before the treatment acts, "
    "and that both arms log alike."
)


def selection(look: Look) -> Finding:
    design = look.design
    if not design.trigger and not any(metric.among for metric in design.deciding_metrics.values()):
        return not_checked("no deciding metric has a `trigger` or an `among`.")
    gaps = [
        (gap, f"The `among` of {ratio.metric} selects", "sessions") for ratio, gap in share_gaps(look, "selection")
    ] + [(gap, "The `trigger` selects", "users") for gap in _triggered_gaps(look)]
    if not gaps:
        return not_checked("too few sessions count so far.")
    gap, subject, what = min(gaps, key=lambda one: one[0].p_value)
    if gap.p_value >= design.srm_alpha:
        return Finding("pass", gap.p_value, "The arms are selected alike.")
    found = (
        f"{subject} {percent(gap.control)} of the {what} in {design.control}, but {percent(gap.treatment)} in {gap.arm}"
    )
    return Finding("hold", gap.p_value, f"{found} ({p_value(gap.p_value)}). {FIX}")


def _triggered_gaps(look: Look) -> Iterator[Gap]:
    if not look.design.trigger:
        return
    triggered = look.leading
    everyone = triggered.overall
    for index, arm in enumerate(look.design.treatments, 1):
        sizes = [(triggered.users(one), everyone.users(one)) for one in (0, index)]
        cells = {(str(at), "in"): own for at, (own, _) in enumerate(sizes)}
        cells |= {(str(at), "out"): max(whole - own, 0) for at, (own, whole) in enumerate(sizes)}
        if all(whole for _, whole in sizes) and (test := independence(cells)):
            yield Gap(arm, sizes[0][0] / sizes[0][1], sizes[1][0] / sizes[1][1], test.p_value)
