"""The check for one unit that weighs as much as a crowd, such as a bot or the id of all anonymous users."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from liftgate.decide.checks import check
from liftgate.decide.live.comparisons import without_dominant_units
from liftgate.decide.live.evidence import Look
from liftgate.decide.live.what_if import Candidate, hold_or_warn
from liftgate.decide.rule import verdict_of
from liftgate.decide.wording import percent
from liftgate.design.measures import TURNS
from liftgate.design.online import OnlineDesign
from liftgate.stats.comparison import Tails
from liftgate.tables.results import CLEARS, Finding
from liftgate.tables.unit_ids import naming

FIX = (
    "If it is a bot or a stand-in for many people, leave it out with `where` under logs.exposures in liftgate.yaml. "
    "If it is real, give a ratio metric a `cap`, and say why in `amended`. "
    "Or say why the result holds under `accept: {dominant_unit: REASON}`."
)
LENIENT = Tails(0.1, 0.1)
BLINDING_SHARE = 0.2
"""Users with this share of an arm's turns can hide harm in a metric that cannot be estimated without them."""


@check("dominant_unit")
def dominant_unit(look: Look, candidates: Sequence[Candidate]) -> Finding:
    if not (shares := list(_shares(look))):
        return Finding("pass", None, "No user has a large share of an arm.")
    share, unit_id, arm, what = max(shares)
    found = f"One user has {percent(share)} of the {what} in {arm}.{naming(unit_id)}"
    if others := len({unit for _, unit, _, _ in shares}) - 1:
        found += f" {others:,} more {'has' if others == 1 else 'have'} a large share too."
    for candidate in candidates:
        if _turns_on_them(candidate, is_heavy=share >= BLINDING_SHARE):
            found += f" The decision on {candidate.arm} would be different without {'them' if others else 'that user'}."
            return Finding(hold_or_warn(look), share, f"{found} {FIX}")
    if share >= BLINDING_SHARE and any(needs_every_unit(look.design, name) for name in look.design.deciding_metrics):
        return Finding("warn", share, f"{found} A deciding metric cannot be estimated without that user. {FIX}")
    if share >= BLINDING_SHARE and any(map(_is_blurred, candidates)):
        return Finding("warn", share, f"{found} That makes a deciding metric far less certain. {FIX}")
    return Finding("pass", share, f"{found} No decision is known to depend on that.")


def needs_every_unit(design: OnlineDesign, name: str) -> bool:
    """Tell whether the metric cannot be estimated again without some units."""
    return bool(design.metrics[name].quantile or design.corrector_of(design.metrics[name]))


def _shares(look: Look) -> Iterator[tuple[float, str, str, str]]:
    design = look.design
    parts = {
        index: (look.of(name), dict(enumerate(metric.sums)))
        for index, (name, metric) in enumerate(design.metrics.items())
        if name in design.deciding_metrics
    }
    parts[len(design.metrics)] = look, {1: TURNS}
    for index, (window, sums) in parts.items():
        for arm_index, arm in enumerate(design.arms):
            for unit in window.evidence.dominant_units.get(window.place(index, arm_index), ()):
                for side, part in sums.items():
                    if (share := unit.shares[side]) is not None:
                        yield share, unit.unit_id, arm, part.name


def _turns_on_them(candidate: Candidate, *, is_heavy: bool) -> bool:
    verdicts = {test.metric: test.verdict for test in candidate.tests}
    before = verdict_of(verdicts.values())
    for ratio in candidate.ratios:
        if comparison := without_dominant_units(ratio.look, ratio.name, candidate.arm_index):
            test = replace(ratio.test, comparison=comparison)
            # Leaving out any user tips some close calls. A pass rests on them only if it is then far from one.
            is_close = verdicts[ratio.name] in CLEARS and replace(test, tails=LENIENT).verdict in CLEARS
            if not is_close:
                verdicts[ratio.name] = test.verdict
    after = verdict_of(verdicts.values())
    return after != before and (before is not None or after == "reject" or is_heavy)


def _is_blurred(candidate: Candidate) -> bool:
    """Tell whether they more than double the error of a metric that has not cleared."""
    for ratio in candidate.ratios:
        without = without_dominant_units(ratio.look, ratio.name, candidate.arm_index)
        if without and ratio.test.verdict not in CLEARS and 2 * (without.se or 0) < (ratio.test.comparison.se or 0):
            return True
    return False
