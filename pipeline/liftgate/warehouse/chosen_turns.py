"""The turns of a live test that meet a user's condition, with the other turns of their sessions."""

from dataclasses import dataclass

from liftgate.design.expressions import Expression, Kind
from liftgate.design.live_expressions import column
from liftgate.design.row_columns import FACT_COLUMNS
from liftgate.design.settings import Settings
from liftgate.warehouse.row_sql import RowSql
from liftgate.warehouse.transcripts import Transcripts

# What a condition can read besides the turn's own columns: its kind, and where it comes from.
JOINED: dict[str, tuple[Kind, str]] = {
    "arm": ("name", "turns"),
    "input": ("text", "said"),
    "output": ("text", "said"),
    "event": ("name", "outcomes"),
    "value": ("number", "outcomes"),
    "grader": ("name", "scores"),
    "score": ("number", "scores"),
    "tool": ("text", "calls"),
}
JOINS = {
    "said": "(select invocation_key, input, output from raw.transcripts where problem is null) as said",
    "calls": "(select invocation_key, tool from raw.tool_calls where problem is null) as calls",
    "scores": """(
        select invocation_key, grader, max_by(score, ts_us) as score from raw.scores
        where problem is null and score is not null group by invocation_key, grader
    ) as scores""",
    "outcomes": "(select scope_id, user_key, session_key, event, value from fct_outcomes where is_counted) as outcomes",
}


@dataclass(frozen=True)
class SessionTurn:
    key: int
    user_key: int
    session_key: int
    user_id: str
    is_chosen: bool


class _TurnSql(RowSql):
    def _resolve(self, name: str, expression: Expression) -> tuple[str, Kind]:
        if name in JOINED:
            return f"{JOINED[name][1]}.{name}", JOINED[name][0]
        return super()._resolve(name, expression)


def exposure_columns(condition: Expression, settings: Settings) -> list[str]:
    """Those of the condition that only the exposures log can have."""
    found = (column(name, "turns", settings) for name in condition.columns if name not in JOINED)
    return [one.name for one in found if not one.is_fact]


def session_turns(transcripts: Transcripts, condition: Expression) -> list[SessionTurn]:
    """In order of time. A turn is chosen if it meets the condition with any of its outcomes, scores or tool calls."""
    engine, joins = transcripts.engine, []
    for name in sorted({JOINED[name][1] for name in condition.columns if name in JOINED} - {"turns"}):
        keys = ("scope_id", "user_key", "session_key") if name == "outcomes" else ("invocation_key",)
        joins.append(f"left join {JOINS[name]} on {' and '.join(f'turns.{key} = {name}.{key}' for key in keys)}")
    facts = sorted(FACT_COLUMNS["turns"].keys() - {"ts", "latency_ms", "unanswered_turns"})
    rows = engine.rows(f"""
        with turns as (
            select of_test.*, facts.ts_us, facts.latency_us, facts.{", facts.".join(facts)}, exposures.attributes
            from {transcripts.of_test}
            join fct_turns as facts on of_test.scope_id = facts.scope_id and of_test.user_key = facts.user_key
                and of_test.invocation_key = facts.turn_key and facts.is_counted
            left join raw.exposures as exposures
                on of_test.invocation_key = exposures.invocation_key and exposures.problem is null
        ),
        marked as (
            select turns.invocation_key, turns.user_key, turns.session_key, min(turns.ts_us) as ts_us,
                bool_or(coalesce({_TurnSql(engine.project, "turns").condition(condition)}, false)) as is_chosen
            from turns {" ".join(joins)}
            group by turns.invocation_key, turns.user_key, turns.session_key
        )
        select invocation_key, marked.user_key, session_key, users.user_id, is_chosen
        from marked
        semi join (select user_key, session_key from marked where is_chosen) as chosen using (user_key, session_key)
        join raw.users as users on marked.user_key = users.user_key
        order by ts_us, invocation_key
    """)
    return [SessionTurn(*row.values()) for row in rows]
