"""The check that a `population`, a `trigger` or an `among` selects the users and sessions that it is meant to."""

from collections.abc import Iterator
from itertools import product

from liftgate.decide.checks import check
from liftgate.decide.live.comparisons import compare
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.health.shares import Gap, share_gaps
from liftgate.decide.wording import listed, p_value, percent
from liftgate.design.row_columns import WATCHED_COLUMNS
from liftgate.stats.counts import independence
from liftgate.tables.results import Finding, skipped

FIX = (
    "So the arms' selected sessions are not comparable. Select on something that is settled before the treatment acts, "
    "and that both arms log alike."
)


@check("selection")
def selection(look: Look) -> Finding:
    shares = _unequal_shares(look)
    return shares if shares.status == "hold" else _unread_population(look) or _overall_harm(look) or shares


def _unread_population(look: Look) -> Finding | None:
    seen = [bits for day, bits in look.evidence.readable_columns if day <= look.day]
    if not (seen and (population := look.design.population)):
        return None
    columns = enumerate(population.columns[:WATCHED_COLUMNS])
    if not (unread := [name for bit, name in columns if not any(bits >> bit & 1 for bits in seen)]):
        return None
    detail = (
        f"The `population` reads {listed(unread)}, but no user has a value there that it can read, so it may keep the "
        "wrong users. Check that values are written like true, false or 12.5. If they come from the attributes log, "
        "check that its user ids match the exposures', and that its `ts` is empty or precedes them. "
        "If the column is rightly empty, say so under `accept: {selection: REASON}`."
    )
    return Finding("hold", None, detail)


def _overall_harm(look: Look) -> Finding | None:
    """If the treatment changed nothing without the trigger, the other users could only dilute its effect."""
    design = look.design
    if not design.trigger:
        return None
    for (index, arm), name in product(enumerate(design.treatments, 1), design.deciding_metrics):
        limit = design.guardrails.get(name)
        limits = limit.model_dump(exclude_none=True) if limit else {}
        triggered, overall = (
            compare(one, name, index).excess(design.metrics[name].worse_sign, **limits) for one in (look, look.overall)
        )
        if triggered and overall and triggered.value < 0 < overall.value and overall.p_value < design.srm_alpha:
            detail = (
                f"{name} of {arm} is fine among the triggered users, but too much worse over all users "
                f"({p_value(overall.p_value)}). So the treatment also acts without the `trigger`. Widen or remove it."
            )
            return Finding("hold", overall.p_value, detail)
    return None


def _unequal_shares(look: Look) -> Finding:
    design = look.design
    if not design.trigger and not any(metric.among for metric in design.deciding_metrics.values()):
        return skipped("no deciding metric has a `trigger` or an `among`.")
    gaps = [(gap, f"The `among` of {ratio.metric} selects", "sessions") for ratio, gap in share_gaps(look, "selection")]
    gaps += [(gap, "The `trigger` selects", "users") for gap in _triggered_gaps(look)]
    if not gaps:
        return skipped("too few sessions count so far.")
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
        sizes = [(triggered.users(side), everyone.users(side)) for side in (0, index)]
        cells = {(str(at), "in"): selected for at, (selected, _) in enumerate(sizes)}
        cells |= {(str(at), "out"): max(whole - selected, 0) for at, (selected, whole) in enumerate(sizes)}
        if all(whole for _, whole in sizes) and (test := independence(cells)):
            yield Gap(arm, sizes[0][0] / sizes[0][1], sizes[1][0] / sizes[1][1], test.p_value)
