"""Which days the logs cover, and a bounded sample of a backtest's users."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftgate.design.fields import fold
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.stats.ratio import Array
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.summaries.ratios import Ratios
from liftgate.warehouse.working import Connection, scalar

MOST_USERS = 50_000


@dataclass(frozen=True)
class UserSample:
    users: int
    pairs: dict[int, tuple[Array, Array]]
    """By ratio metric: a row for each variable with a column for each user, and the numerators."""
    values: dict[int, tuple[Array, NDArray[np.int64]]]
    """By quantile metric: the values in rising order, and the number of the user who had each."""


def exposure_span_us(engine: Engine, logged_as: str | None, since_us: int, until_us: int) -> tuple[int, int] | None:
    """The first and the last exposure, of one experiment or of any."""
    of_experiment = f"and experiment = {engine.literal(fold(logged_as))}" if logged_as else ""
    logs = ("exposures", "assignments") if logged_as else ("exposures",)
    logged = " union all ".join(f"select problem, ts_us, experiment from raw.{log}" for log in logs)
    (span,) = engine.rows(f"""
        select min(ts_us) as first_us, max(ts_us) as last_us from ({logged}) as logged
        where problem is null and ts_us >= {since_us} and ts_us < {until_us} {of_experiment}
    """)
    return None if span["first_us"] is None else (span["first_us"], span["last_us"])


def newest_row_us(connection: Connection, until_us: int) -> int:
    return int(scalar(connection, f"select max(slot) from raw.file_slots where slot < {until_us // SLOT_US}")) * SLOT_US


def read_sample(ratios: Ratios) -> UserSample:
    """`ratios` has the newest look of one backtest."""
    looks, engine = ratios.looks, ratios.looks.engine
    (look,) = looks.looks
    members = f"select * from fct_user_totals where analysis_id = {look.analysis_id}"
    sampled = f"""(
        select unit_key, row_number() over (order by draw) - 1 as place from (
            select unit_key, md5(user_id) as draw from dim_members
            semi join ({members}) as counted using (analysis_id, unit_key)
            order by draw limit {MOST_USERS}
        ) as drawn
    ) as sampled"""
    columns = (
        f"{looks.array(ratios.variables(index))} as variables_{index}, {ratios.sums(index)[0]} as numerator_{index}"
        for index in ratios.parts
    )
    rows = engine.table(
        f"{ratios.units(looks)} select {', '.join(columns)} from units join {sampled} using (unit_key) order by place"
    )
    pairs = {}
    for index in ratios.parts:
        variables = np.asarray(rows[f"variables_{index}"].combine_chunks().flatten(), float)
        by_variable = variables.reshape(len(rows), len(ratios.variables(index))).T.copy()
        pairs[index] = by_variable, np.asarray(rows[f"numerator_{index}"], float)
    values = {}
    for index, _, measure in looks.compiler.analysis.quantiles:
        ranked = engine.table(f"""
            select value, place from fct_values join {sampled} using (unit_key)
            where analysis_id = {look.analysis_id} and measure = '{looks.compiler.columns[measure]}'
                and day <= {look.day}
            order by all
        """)
        values[index] = np.asarray(ranked["value"], float), np.asarray(ranked["place"], np.int64)
    return UserSample(len(rows), pairs, values)
