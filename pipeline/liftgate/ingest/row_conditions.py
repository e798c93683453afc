"""Testing a user's condition on rows that are already in memory."""

from collections.abc import Mapping, Sequence

import duckdb
import pyarrow as pa

from liftgate.design.expressions import Expression, Kind
from liftgate.ingest.database import OFFLINE


def meeting(condition: Expression, columns: Mapping[str, Sequence[str | None]], count: int) -> list[int]:
    """The positions of the rows that meet it. `columns` has each of the condition's columns as text."""
    names = list(columns)

    def resolve(name: str) -> tuple[str, Kind]:
        # A label such as a topic is the same in any case.
        is_label = bool(condition.literals_of(name))
        return (f"lower(c{names.index(name)})", "name") if is_label else (f"c{names.index(name)}", "untyped")

    table = {f"c{at}": pa.array(values, pa.string()) for at, values in enumerate(columns.values())}
    with duckdb.connect(config=dict(OFFLINE | {"threads": "1"})) as connection:
        connection.execute("set timezone = 'UTC'")
        connection.register("given", pa.table(table | {"place": pa.array(range(count), pa.int64())}))
        query = f"select place from given where {condition.sql(resolve, 'duckdb', 'boolean')} order by place"
        return [place for (place,) in connection.execute(query).fetchall()]
