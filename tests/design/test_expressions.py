"""Expressions: what they give, what they read, and what is refused."""

import pickle
from pathlib import Path

import duckdb
import pytest

from helpers.expressions import wrong_results
from liftgate.design.expressions import Expression, no_such_column
from liftgate.design.fields import Section
from liftgate.design.yaml_file import read_model
from liftgate.errors import LiftgateError


class Filtered(Section):
    where: Expression


def test_results_are_those_worked_out_by_hand() -> None:
    with duckdb.connect() as connection:
        assert wrong_results("duckdb", lambda query: connection.execute(query).fetchone()) == {}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("user_id in (select 1)", "has a subquery"),
        ("sum(amount) > 1", "has an aggregate"),
        ("row_number() over () = 1", "has a window function"),
        ("*", "Name the column"),
        ("true; drop table users", "several statements"),
        ("drop table users", "is not supported"),
        ("amount as total", "is not supported"),
        ("amount = ?", "is not supported"),
        ("", "is empty"),
        ("amount >", "is not valid SQL"),
        ("plan = 'pro", "Close every quote"),
        ("read_text('notes.txt') = ''", "read_text reads files"),
        ("getenv('HOME') = ''", "getenv reads files, the environment"),
        ("ts < now()", "the clock"),
        ("ts < current_date", "the clock"),
        ("random() < 0.5", "a random number"),
        ("lowr(plan) = 'pro'", "Did you mean lower"),
        ("lower(plan, 1) = 'pro'", "does not take 2 arguments"),
        ("regexp_matches(plan, '(')", "is not a regular expression"),
        ("regexp_matches(plan, '(?=a)')", "no look-around"),
        ("regexp_matches(plan, '[[:alpha:]]')", "Use plain classes"),
        ("regexp_matches(plan, other)", "cannot come from a column"),
        ("value = null", "`is null`"),
        ("1 < value < 3", "cannot be chained"),
        ("a && b", "write `and`"),
        ("ts > 'yesterday'", "is not a time"),
        ("(" * 900 + "1" + ")" * 900, "nests too deeply"),
        ("sqrt(" * 40 + "a" + ")" * 40, "nests too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_has_the_line_the_key_and_the_cause(tmp_path: Path, text: str, said: str) -> None:
    (tmp_path / "a.yaml").write_text(f'\nwhere: "{text}"\n')
    with pytest.raises(LiftgateError, match=rf"a\.yaml, line 2, key where: .*{said}"):
        read_model(tmp_path / "a.yaml", "a.yaml", Filtered)


def test_columns_are_dotted_and_in_lower_case() -> None:
    expression = Expression("Properties.Amount > 1 and \"User ID\" = 'a' and context->'page'->>'url' = 'b'")
    assert expression.columns == ("context.page.url", "properties.amount", "user id")


def test_literals_are_those_that_the_column_is_compared_with() -> None:
    expression = Expression("event in ('A', 'b') or 'c' = event or case event when 'd' then tool = 'e' end")
    assert expression.literals_of("event") == ("A", "b", "c", "d")


def test_an_expression_is_stored_as_its_text() -> None:
    assert Filtered.model_validate({"where": "a > 1"}).model_dump_json() == '{"where":"a > 1"}'


def test_an_expression_can_be_sent_to_another_process() -> None:
    assert pickle.loads(pickle.dumps(Expression("a > 1"))).columns == ("a",)


def test_an_absent_column_is_told_with_the_nearest_name() -> None:
    assert no_such_column("amont", "outcomes", ["Amount", "ts"]).endswith("The nearest name is Amount.")
