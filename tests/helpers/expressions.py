"""Expressions with their results on one row, worked out by hand. Both engines must give these."""

from collections.abc import Callable
from typing import Any

import jinja2
import pytest

from liftgate.design.expressions import Expression
from liftgate.sql import model_literal

UNTYPED = {
    "amount": "12.5",
    "rate": "2",
    "nine": "9",
    "ten": "10",
    "word": "n/a",
    "days": "30d",
    "not_a_number": "NaN",
    "is_bot": "False",
    "is_staff": "1",
    "plan": "Pro",
    "folder": "a\\b",
    "braces": "{{ 1 }} {% x ${y}'",
    "line": "ab\n",
    "signed_up": "2026-03-01T00:30:00+02:00",
    "tags": '["a", "b"]',
    "long_id": "9007199254740993",
    "next_id": "9007199254740992",
    "properties.amount": "7",
}
TYPED = {
    "empty": ("nullif('', '')", "untyped"),
    "event": ("'handoff'", "name"),
    "tool": ("'Search'", "text"),
    "input_tokens": ("7", "number"),
    "is_ok": ("true", "boolean"),
    "ts": ("timestamp '2026-03-02 09:30:00'", "timestamp"),
}
TRUE = [
    *("amount > 10", "amount > '9'", "nine < ten", "long_id <> next_id", "amount between 12 and 13"),
    *("not is_bot", "is_staff", "is_bot = false", "is_bot = 0", "is_bot is not true", "empty is not true", "is_ok"),
    *("plan = 'Pro'", "plan <> 'pro'", "tool != 'search'", "plan in ('Pro', 'Team')", "plan not in ['x']"),
    *("event = 'HandOff'", "'HANDOFF' = event", "event in ('Handoff', 'x')", "event like 'HAND%'", "rate in (1, 2.0)"),
    *("starts_with(event, 'Hand')", "regexp_matches(event, '^HAND')", "coalesce(event, 'x') = 'HANDOFF'"),
    *("upper(event) = 'HANDOFF'", "empty is null", "plan is not null", "empty is distinct from 'x'"),
    *("plan ilike 'p_O'", "plan not like 'p%'", "plan not like 'P!%' escape '!'", "'5%' like '_!%' escape '!'"),
    *(r"folder = 'a\b'", r"folder like 'a\%'", r"regexp_matches(folder, '^\w\\b$')", "plan ~ 'P.'", "plan !~ 'x'"),
    *("not regexp_matches(line, 'b$')", "regexp_matches(plan, 'PRO', 'i')", r"plan similar to '\p{L}+'"),
    *("braces = '{{ 1 }} {% x ${y}'''", "list_contains(tags, 'b')", "'a' in tags", "contains(tool, 'ear')"),
    *("ts >= '2026-03-02'", "ts < timestamp '2026-03-02 10:00'", "ts::date = date '2026-03-02'", "signed_up < ts"),
    *("ts - signed_up > interval 1 day", "ts - interval '10 hours' < '2026-03-02'", "properties.amount = 7"),
    *("properties->>'amount' = '7'", "json_extract_string(properties, '$.amount') > 6", "Properties['Amount'] = 7"),
    *("true or (false and false)", "not (true and (false or false))"),
]
NUMBERS = {
    **{"amount * rate": 25, "coalesce(empty, 0)": 0, "coalesce(empty, amount)": 12.5, "greatest(nine, ten)": 10},
    **{"word + 1": None, "days": None, "not_a_number": None, "amount > 10": 1, "is_bot": 0, "- -amount": 12.5},
    **{"input_tokens / 2": 3.5, "-input_tokens // 2": -3, "-7 % 2": -1, "1 / 0": None, "1 // 0": None, "1 % 0": None},
    **{"log(100)": 2, "log(2, 8)": 3, "ln(0)": None, "sqrt(-1)": None, "2 ** 3": 8, "pow(-1, 0.5)": None},
    **{"round(2.5)": 3, "round(1.256, 2)": 1.26, "floor(-1.5)": -2, "ceil(1.2)": 2, "1.7::int": 2, "1e40 * 1e40": None},
    **{"case plan when 'Pro' then amount else 0 end": 12.5, "if(is_bot, 1, 2)": 2, "nullif(rate, 2)": None},
    **{"hour(ts)": 9, "dayofweek(ts)": 1, "isodow(ts)": 1, "extract(month from ts)": 3, "hour(signed_up)": 22},
    **{"date_diff('day', signed_up, ts)": 2, "epoch(ts - signed_up)": 35 * 3600, "length(plan)": 3, "null": None},
    **{"least(empty, 3)": 3, "json_array_length(tags)": 2, "abs(-2) + sign(-2) + exp(0) + log2(4) + mod(3, 2)": 5},
    **{"strpos(plan, 'o')": 3, "epoch_ms(to_timestamp(1.5))": 1500, "week(ts)": 10},
}
TEXTS = {
    **{"plan || empty": None, "concat(plan, empty, 1)": "Pro1", "concat_ws('-', plan, empty, 0.25)": "Pro-0.25"},
    **{
        "amount * 2": "25",
        "amount > 1": "true",
        "ts": "2026-03-02 09:30:00",
        "strftime(ts, '%Y-%m %a')": "2026-03 Mon",
    },
    **{"case when amount > 99 then 'big' else 'Small' end": "Small", "split_part('a-b', '-', 2)": "b"},
    **{"left(plan, -1)": "Pr", "right(plan, 2)": "ro", "substr(plan, 2, 1)": "r", "substr(plan, 0, 2)": "P"},
    **{"trim(' a ')": "a", "ltrim('xa', 'x')": "a", "rtrim('ax', 'x')": "a", "trim('xax', 'x')": "a"},
    **{r"regexp_extract('v12', '(\d)(\d)', 2)": "2", "regexp_extract(plan, 'x')": "", "replace(plan, 'o', '')": "Pr"},
    **{r"regexp_replace('a-a', '(a)', '\11$')": "a1$-a", "regexp_replace('a-a', 'a', 'b', 'g')": "b-b"},
    **{"date_trunc('month', ts)": "2026-03-01 00:00:00", "dayname(ts)": "Monday", "left(md5('a'), 4)": "0cc1"},
}
CASES = [
    *((text, "boolean", True) for text in TRUE),
    *((text, "boolean", None) for text in ("word > 10", "not empty", "not word")),
    *((text, "number", None if result is None else pytest.approx(result)) for text, result in NUMBERS.items()),
    *((text, "text", result) for text, result in TEXTS.items()),
]


def wrong_results(dialect: Any, first_row: Callable[[str], Any]) -> dict[str, Any]:
    """What the engine gave instead, by expression. The SQL passes through Jinja, as a variable of dbt does."""
    columns = {name: (model_literal(text, dialect), "untyped") for name, text in UNTYPED.items()} | TYPED
    aliases: dict[str, Any] = {name: (f"c{at}", kind) for at, (name, (_, kind)) in enumerate(columns.items())}
    row = ", ".join(f"{sql} as c{at}" for at, (sql, _) in enumerate(columns.values()))
    selected = ", ".join(Expression(text).sql(aliases.__getitem__, dialect, wanted) for text, wanted, _ in CASES)
    got = first_row(jinja2.Template(f"select {selected} from (select {row})").render())
    return {text: one for (text, _, expected), one in zip(CASES, got, strict=True) if one != expected}
