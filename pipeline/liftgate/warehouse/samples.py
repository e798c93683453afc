"""Which days the logs cover, and a bounded sample of a backtest's users."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftgate.design.fields import fold
from liftgate.design.plan import Experiment
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.stats.ratio import Array
from liftgate.warehouse.engines.base import Engine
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


def read_sample(engine: Engine, analysis_id: int, backtest: Experiment) -> UserSample:
    own = f"analysis_id = {analysis_id}"
    sampled = f"""(
        select user_id, row_number() over (order by draw) - 1 as place
        from (select user_id, md5(user_id) as draw from user_totals where {own} order by draw limit {MOST_USERS})
    ) as sampled"""
    rows = engine.table(f"""
        select metric_index, numerator, variables from backtest_pairs join {sampled} using (user_id)
        where {own} order by place
    """)
    variables = np.asarray(rows["variables"].combine_chunks().flatten(), float).reshape(
        len(rows), -1 if len(rows) else 0
    )
    pairs = {}
    for index, *_ in backtest.analysis.ratios:
        of_metric = np.asarray(rows["metric_index"]) == index
        pairs[index] = variables[of_metric].T.copy(), np.asarray(rows["numerator"], float)[of_metric]
    values = {}
    for index, _, measure in backtest.analysis.quantiles:
        ranked = engine.table(f"""
            select value, place from backtest_values join {sampled} using (user_id)
            where {own} and measure_index = {backtest.analysis.measures.index(measure)} order by all
        """)
        values[index] = np.asarray(ranked["value"], float), np.asarray(ranked["place"], np.int64)
    users = min(engine.rows(f"select count(*) as users from user_totals where {own}")[0]["users"], MOST_USERS)
    return UserSample(users, pairs, values)
