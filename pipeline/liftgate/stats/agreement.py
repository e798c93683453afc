"""How far two graders agree."""

from collections import Counter
from collections.abc import Hashable, Mapping


def agreement_and_kappa(pairs: Mapping[tuple[Hashable, Hashable], int]) -> tuple[float | None, float | None]:
    """From the count of each pair of grades. Cohen's (1960) kappa is None when both always give one grade."""
    if not (total := sum(pairs.values())):
        return None, None
    margins: tuple[Counter[Hashable], Counter[Hashable]] = Counter(), Counter()
    for grades, count in pairs.items():
        for margin, grade in zip(margins, grades, strict=True):
            margin[grade] += count
    agreement = sum(count for (one, other), count in pairs.items() if one == other) / total
    chance = sum(count * margins[1][grade] for grade, count in margins[0].items()) / total**2
    return agreement, (agreement - chance) / (1 - chance) if chance < 1 else None
