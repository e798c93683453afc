"""Any column that a log has, read from its rows' `further`, so that a question need not read the files again."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from liftgate.design.cases import parsed
from liftgate.design.expressions.terms import Terms
from liftgate.design.log_columns import LOG_COLUMNS, TEXTS, column_key
from liftgate.ingest.sources import constant, keys_giving
from liftgate.ingest.typed_rows import DATE_FOLDERS
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.questions.labels import Labels
from liftgate.warehouse.requirements import found_columns
from liftgate.warehouse.working import Connection

MOST_VALUES = 250
MOST_SEARCHED = 40
SAMPLED_ROWS = 5_000
# Keys are hashes, so the first rows in their order are a random sample that each run and engine draws alike.
SAMPLE_ORDER = {"exposures": "invocation_key", "scores": "invocation_key"}
SAMPLE_ORDER |= dict.fromkeys(("model_calls", "tool_calls", "outcomes"), "row_key")


def is_text(name: str) -> bool:
    """Tell whether a column holds what users wrote."""
    return column_key(name).partition(".")[0] in map(column_key, TEXTS)


class FurtherColumns:
    """Those of one log, besides the ones that Liftgate names."""

    def __init__(self, engine: Engine, connection: Connection, log: str) -> None:
        self.engine, self.log, self.terms = engine, log, Terms(engine.project.settings.engine)
        self.settings = settings = engine.project.settings.of_log(log)
        own = {key for name in LOG_COLUMNS[log] for key in keys_giving(name, settings)}
        labels = connection.execute("select label from state.files where log = ?", [log]).fetchall()
        own |= {column_key(name) for (label,) in labels for name in re.findall(r"([^/=]+)=", label)} & {*DATE_FOLDERS}
        given = {*found_columns(connection, log), *settings.computed}
        self.names = sorted(name for name in given if column_key(name) not in own)
        self._texts: dict[str, str | None] = {}

    def text(self, name: str) -> str | None:
        """Return SQL for a column's text, which reads `further` and `ts_us`. None if no file has the column."""
        if name not in self._texts:
            keys = keys_giving(name, self.settings)
            found = [sql for key in keys for sql in self._fields("further", self.names, key)]
            if (value := constant(name, self.settings)) is not None:
                found.append(self.terms.text(value).sql)
            sql = f"coalesce({', '.join(found)})" if found else None
            if sql and is_text(name) and (since_us := self.engine.project.settings.text_from_us):
                sql = f"case when ts_us >= {since_us} then {sql} end"
            self._texts[name] = sql
        return self._texts[name]

    def _fields(self, parent: str, names: list[str], key: str) -> Iterator[str]:
        for name in names:
            sql = self.terms.field(parent, name)
            if column_key(name) == key:
                yield sql
            elif key.startswith(prefix := f"{column_key(name)}."):
                keys = self.terms.either(f"unnest(try(json_keys({sql})))", f"explode(json_object_keys({sql}))")
                rows = self.engine.rows(f"select distinct {keys} as name from raw.{self.log} order by name")
                yield from self._fields(sql, [row["name"] for row in rows], key.removeprefix(prefix))

    @cached_property
    def _sample(self) -> dict[str, list[str]]:
        """Some values of each column and nested field."""
        if not (names := [name for name in self.names if not is_text(name)]):
            return {}
        rows = self.engine.rows(f"""
            select further from raw.{self.log} where problem is null and further is not null
            order by {SAMPLE_ORDER.get(self.log, "md5(further)")}, further limit {SAMPLED_ROWS}""")
        values: dict[str, list[str]] = defaultdict(list, {name: [] for name in names})
        for further, times in Counter(row["further"] for row in rows).items():
            for name, value in _leaves(json.loads(further)):
                values[name] += [str(value)] * times
        return values

    def labels(self, name: str) -> Labels:
        spellings = (values for logged, values in self._sample.items() if column_key(logged) == column_key(name))
        return Labels.of(self.terms, list(chain(*spellings)))

    @cached_property
    def with_few_values(self) -> list[str]:
        """The columns and nested fields that may be worth searching. A sample rules out those with many values."""
        values = self._sample
        parents = {name.rpartition(".")[0] for name in values}
        few = (
            name
            for name in sorted(values)
            if not is_text(name) and (len(set(values[name])) <= MOST_VALUES or self.labels(name).edges)
        )
        spelled = {column_key(name): name for name in few if name not in parents and self.text(name)}
        return sorted(spelled.values(), key=lambda name: (name.count("."), name))[:MOST_SEARCHED]


def _leaves(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, given in fields.items():
        value = parsed(given) if isinstance(given, str) and given.startswith("{") else given
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value
