"""What a column is split by: its values or, for a number that has many, a few ranges."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from liftgate.design.expressions.terms import Term, Terms, is_number
from liftgate.tables.drivers import NONE

MOST_NUMBERS = 50
"""A column with no more different numbers may hold codes, such as HTTP's."""
RANGES = 5


@dataclass(frozen=True)
class Labels:
    terms: Terms
    edges: tuple[str, ...] = ()

    @classmethod
    def of(cls, terms: Terms, sample: Collection[str]) -> Self:
        if len(set(sample)) <= MOST_NUMBERS or not all(map(is_number, sample)):
            return cls(terms)
        cuts = np.quantile([float(value) for value in sample], np.arange(1, RANGES) / RANGES, method="lower")
        rounded = sorted({float(f"{cut:.2g}") for cut in cuts if np.isfinite(cut)})
        return cls(terms, tuple(np.format_float_positional(edge, trim="-") for edge in rounded))

    @property
    def ranges(self) -> dict[str, str]:
        """Each one's name, and its condition on the column {0}."""
        if not self.edges:
            return {}
        first, last = self.edges[0], self.edges[-1]
        between = {f"{low} to {high}": f"{{0}} >= {low} and {{0}} < {high}" for low, high in pairwise(self.edges)}
        return {f"below {first}": f"{{0}} < {first}", **between, f"{last} or more": f"{{0}} >= {last}"}

    def label(self, text: str) -> str:
        """Return SQL for the label of a column's text."""
        if not self.edges:
            return f"coalesce({text}, '{NONE}')"
        number = self.terms.convert(Term(text, "text"), "number")
        *bounded, highest = self.ranges
        pairs = zip(self.edges, bounded, strict=True)
        cases = " ".join(f"when {number} < {edge}::double then '{name}'" for edge, name in pairs)
        return f"case {cases} when {number} is not null then '{highest}' else coalesce({text}, '{NONE}') end"
