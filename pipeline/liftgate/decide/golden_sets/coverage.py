"""How much of what the agent can do a golden set makes it do."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from liftgate.decide.golden_sets.evidence import GoldenSetEvidence, Reach
from liftgate.decide.wording import counted, listed
from liftgate.design.fields import fold
from liftgate.design.offline import OfflineDesign
from liftgate.tables.golden_sets import CoverageGap, CoverageResult, Dated

MOST_GAPS = 50

Rows = Iterator[CoverageResult | CoverageGap]


def coverage(key: Dated, design: OfflineDesign, evidence: GoldenSetEvidence) -> Rows:
    golden_set, production, declared = evidence.reach, evidence.production, design.coverage
    yield from _listed(key, "tools", _steps(golden_set, "tool"), declared.tools, _steps(production, "tool"))
    yield from _paths(key, golden_set, production)
    tools = {fold(name): name for name in (*declared.tools, *_steps(production, "tool"), *_steps(golden_set, "tool"))}
    states = [_state(tool, is_ok) for tool in tools.values() for is_ok in (True, False)]
    yield from _listed(key, "states", _states(golden_set), states, _states(production))
    ends: dict[str, bool] = {}
    for name, (low, high) in declared.boundaries.items():
        lowest, highest = golden_set.boundaries.get(name, (high + 1, low - 1))
        ends |= {f"{name} at {low:g} or below": lowest <= low, f"{name} at {high:g} or above": highest >= high}
    yield from _listed(key, "boundaries", [end for end, is_reached in ends.items() if is_reached], ends, Counter())
    yield from _listed(key, "models", _steps(golden_set, "model"), declared.models, _steps(production, "model"))


def _listed(key: Dated, dimension: str, seen: Iterable[str], declared: Iterable[str], live: Counter[str]) -> Rows:
    covered, wanted = set(map(fold, seen)), {fold(name): name for name in (*declared, *live)}
    missed = [name for folded, name in wanted.items() if folded not in covered]
    if not wanted:
        detail = "Nothing is declared under `coverage`, or seen in production, to compare with."
        yield CoverageResult(key.experiment, key.as_of, dimension, len(covered), None, None, detail)
        return
    total = len(covered) + len(missed)
    detail = f"Never reached: {listed(missed)}." if missed else "All are reached."
    yield CoverageResult(key.experiment, key.as_of, dimension, len(covered), total, len(covered) / total, detail)
    yield from _gaps(key, dimension, missed, live)


def _gaps(key: Dated, dimension: str, missed: Iterable[str], live: Counter[str]) -> Iterator[CoverageGap]:
    for item in sorted(missed, key=lambda item: (-live[item], item))[:MOST_GAPS]:
        yield CoverageGap(key.experiment, key.as_of, dimension, item, live[item] / live.total() if live else None)


def _paths(key: Dated, golden_set: Reach, production: Reach) -> Rows:
    """One case's trials are alike, so the unit is the case, as in Chao's (1987) estimate of unseen species."""
    cases, live = _path_counts(golden_set), _path_counts(production)
    if not cases:
        yield CoverageResult(key.experiment, key.as_of, "paths", 0, None, None, "No call joins a trial.")
        return
    count, rarity = len({case for case, _ in golden_set.paths}), Counter(cases.values())
    missed = live.keys() - cases.keys()
    unseen = max((count - 1) / count * rarity[1] * (rarity[1] - 1) / (2 * (rarity[2] + 1)), len(missed))
    further = f"at least {counted(round(unseen), 'further path')}" if round(unseen) else "few or no further paths"
    detail = f"More such cases would show {further}."
    if live:
        share = sum(live[path] for path in missed) / live.total()
        detail += f" {share:.1%} of production's turns take one that it lacks."
    total = len(cases) + unseen
    yield CoverageResult(key.experiment, key.as_of, "paths", len(cases), total, len(cases) / total, detail)
    yield from _gaps(key, "paths", missed, live)


def _path_counts(reach: Reach) -> Counter[str]:
    """A tool called several times in a row is one step."""
    taken = {(owner, " > ".join(tool for tool, _ in groupby(tools)) or "(no tools)") for owner, tools in reach.paths}
    return Counter(path for _, path in taken)


def _steps(reach: Reach, kind: str) -> Counter[str]:
    return sum((Counter({step.name: step.calls}) for step in reach.steps if step.kind == kind), Counter())


def _states(reach: Reach) -> Counter[str]:
    return Counter({_state(step.name, step.is_ok): step.calls for step in reach.steps if step.kind == "tool"})


def _state(tool: str, is_ok: bool) -> str:
    return f"after {tool} {'succeeds' if is_ok else 'fails'}"
