"""The `prices` of liftgate.yaml, and which of them a model call pays."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from liftgate.design.fields import FIRST_YEAR, LAST_YEAR, Day, KeyProblem, Section, Text, fold

ANY_MODEL = "*"
# As in big-2026-01-15, big-20260115 and big@20260115. base_model_calls.sql has the same pattern.
RELEASE_DATE = re.compile(r"[-@]20[0-9]{2}-?(0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])$")
FIRST_DAY, END_DAY = date(FIRST_YEAR, 1, 1), date(LAST_YEAR + 1, 1, 1)
MOST_TOKENS = 10**12
MAX_PRICES = 100
STANDARD = "standard"
# What providers call their ordinary tier. base_model_calls.sql has the same list.
STANDARD_TIERS = (STANDARD, "default", "auto", "on_demand", "standard_only")

Rate = Annotated[float, Field(ge=0)]


def tier_of(name: object) -> str:
    return STANDARD if not name or fold(str(name)) in STANDARD_TIERS else fold(str(name))


class Rates(NamedTuple):
    """USD per million tokens of each kind."""

    input: float
    cached_input: float
    cache_write: float
    output: float


class Price(Section):
    """USD per million tokens."""

    first_day: Day = Field(FIRST_DAY, alias="from")
    above_input_tokens: Annotated[int, Field(ge=1, lt=MOST_TOKENS)] | None = None
    service_tier: Text | None = None
    input: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    output: Rate

    @property
    def least_input_tokens(self) -> int:
        return 0 if self.above_input_tokens is None else self.above_input_tokens + 1

    @property
    def rates(self) -> Rates:
        """Reading and writing the cache cost as much as other input, unless they have a price."""
        read, write = (self.input if rate is None else rate for rate in (self.cached_input, self.cache_write))
        return Rates(self.input, read, write, self.output)


def _one_or_more(value: Any) -> Any:
    # A lone price is read here, so that its errors name no position in a list.
    return value if isinstance(value, list | tuple) else [Price.model_validate(value)]


def _in_order(prices: tuple[Price, ...]) -> tuple[Price, ...]:
    starts = [(price.first_day, price.least_input_tokens, tier_of(price.service_tier)) for price in prices]
    for position, start in enumerate(starts):
        if start in starts[:position]:
            fix = "Add from, above_input_tokens or service_tier."
            raise KeyProblem((position,), f"is for the same calls as an earlier price. {fix}")
    return tuple(prices[starts.index(start)] for start in sorted(starts))


ModelPrices = Annotated[
    tuple[Price, ...],
    Field(min_length=1, max_length=MAX_PRICES),
    BeforeValidator(_one_or_more),
    AfterValidator(_in_order),
]
"""One model's prices, by date and then by context length."""


def prices_of(prices: Mapping[str, ModelPrices], model: str | None) -> ModelPrices:
    """Those under the model's name, or else under that name without its date, or else under "*"."""
    names = (model or ANY_MODEL, RELEASE_DATE.sub("", model or ANY_MODEL), ANY_MODEL)
    return next((prices[name] for name in names if name in prices), ())


def rates_on(prices: Sequence[Price], day: date, input_tokens: float, tier: str) -> Rates | None:
    """Of the prices that a call has reached, the newest applies, and then the one for the longest context."""
    of_tier = (price for price in prices if tier_of(price.service_tier) == tier)
    reached = [price for price in of_tier if price.first_day <= day and price.least_input_tokens <= input_tokens]
    return reached[-1].rates if reached else None


@dataclass(frozen=True)
class Band:
    """The calls of some days and context lengths. Each range includes its start, and not its end."""

    first_day: date
    end_day: date
    least_input_tokens: int
    end_input_tokens: int
    tier: str = STANDARD

    def rates(self, prices: Sequence[Price]) -> Rates | None:
        return rates_on(prices, self.first_day, self.least_input_tokens, self.tier)

    def split(self, prices: Sequence[Price]) -> Iterator["Band"]:
        """The parts of this band, in each of which all calls pay the same."""
        days = {price.first_day for price in prices if self.first_day < price.first_day < self.end_day}
        lengths = {price.least_input_tokens for price in prices}
        lengths = {length for length in lengths if self.least_input_tokens < length < self.end_input_tokens}
        tiers = sorted({tier_of(price.service_tier) for price in prices})
        for period in pairwise([self.first_day, *sorted(days), self.end_day]):
            for context in pairwise([self.least_input_tokens, *sorted(lengths), self.end_input_tokens]):
                yield from (Band(*period, *context, tier) for tier in tiers)


EVERY_CALL = Band(FIRST_DAY, END_DAY, 0, MOST_TOKENS)


def as_written(prices: Sequence[Price]) -> Any:
    """As liftgate.yaml would have them, with a lone price outside a list."""
    written = [price.model_dump(exclude_defaults=True, by_alias=True, mode="json") for price in prices]
    return written[0] if len(written) == 1 else written


PRICE_LIST = TypeAdapter(tuple[Price, ...])


def as_json(prices: tuple[Price, ...]) -> str:
    return PRICE_LIST.dump_json(prices, exclude_defaults=True, by_alias=True).decode()


def from_json(text: str) -> tuple[Price, ...]:
    return PRICE_LIST.validate_json(text)
