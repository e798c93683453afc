"""Reading sampled traces."""

from typing import Any

from liftgate.decide.behaviour import Turn
from liftgate.decide.fingerprints import AMOUNTS, Trace
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.staleness import DAY_US

MOST_TURNS = 5_000


def to_trace(block: str, row: dict[str, Any]) -> Trace:
    return Trace(block, row["tools"] or (), row["tools_ok"] or (), row["is_ok"], *(row.get(name) for name in AMOUNTS))


def read_turns(engine: Engine, since_us: int, until_us: int, experiment: str | None = None) -> list[Turn]:
    of_test = f"and experiment = {engine.literal(experiment)}" if experiment else ""
    rows = engine.rows(
        f"""select * from turn_traces where ts_us >= {since_us} and ts_us < {until_us} {of_test}
        qualify row_number() over (partition by experiment, arm order by invocation_key, utc_day) <= {MOST_TURNS}
        order by invocation_key, utc_day, experiment nulls last, arm nulls last""",
    )
    keys = "experiment", "arm", "user_key", "invocation_key", "ts_us"
    return [Turn(**{key: row[key] for key in keys}, trace=to_trace("", row)) for row in rows]


def read_newest_turns(engine: Engine, until_us: int, days: int) -> list[Turn]:
    newest = engine.rows(f"select max(utc_day) as day from turn_traces where ts_us < {until_us}")[0]["day"]
    return [] if newest is None else read_turns(engine, (newest + 1 - days) * DAY_US, until_us)
