"""The rows that measures read. Each has its session's keys and times, and the columns in design/row_columns.py."""

from dataclasses import dataclass
from textwrap import indent

from liftgate.design.expressions.terms import Terms

SESSION = ("scope_id", "user_key", "session_key")
PLACE = (*SESSION, "day", "unit_key", "started_us", "closes_us")
TURN_SUMS = ("model_calls", "tool_calls", "tool_errors", "input_tokens", "output_tokens", "cost_usd", "unpriced_calls")

# Each score, for each scope that reads scores. One that was given under another rubric or model does not count.
SCOPE_SCORES = """
select scopes.scope_id, scores.*, coalesce(contains(scopes.rubric_digests, scores.rubric_digest), true) as is_of_rubric
from stg_scores as scores cross join plan.scopes as scopes
where scopes.reads_scores"""

EVENTS = f"""
select {", ".join(PLACE)}, look_day, ts_us, event, value, attributes, further, is_counted, doubt_weight
from fct_outcomes
union all
select {", ".join(PLACE)}, day, ts_us, 'unanswered_turn', null, null, null, is_counted, 0
from fct_turns where latency_us is null and is_counted"""


def nested(query: str) -> str:
    """Return a query in brackets, indented so that a person can read it."""
    return "(\n" + indent(query.strip(), "    ") + "\n)"


def same(keys: tuple[str, ...], one: str, other: str) -> str:
    return " and ".join(f"{one}.{key} = {other}.{key}" for key in keys)


@dataclass(frozen=True)
class MeasuredRows:
    terms: Terms
    trusted_grader: str | None

    def of(self, source: str) -> str:
        """Return a relation with the rows of every scope. `is_counted` tells those that count."""
        match source:
            case "sessions":
                return "(select *, started_us as ts_us from fct_sessions)"
            case "session_sums":
                return nested(self._session_sums())
            case "events":
                return nested(EVENTS)
            case "turn_checks":
                return nested(self._turn_checks())
            case "scores":
                return nested(self._scores())
        return f"fct_{source}"

    def _first_array(self, items: str) -> str:
        in_order = f"transform({items}, item -> struct(item is null as is_null, item))"
        return self.terms.either(f"min({items})", f"min_by({items}, {in_order})")

    def _session_sums(self) -> str:
        return f"""
select
    {", ".join(PLACE)}, is_counted, started_us as ts_us,
    {self._first_array("case when fct_turns.ts_us = started_us then attributes end")} as attributes,
    count(*) as turns, count(*) - count(latency_us) as unanswered_turns,
    {", ".join(f"sum({name}) as {name}" for name in TURN_SUMS)}
from fct_turns semi join days on fct_turns.scope_id = days.scope_id and fct_turns.day = days.scope_day
group by {", ".join(PLACE)}, is_counted"""

    @staticmethod
    def _turn_checks() -> str:
        turn = ", ".join(f"turns.{name}" for name in (*PLACE, "is_counted", "ts_us", "turn_key"))
        return f"""
select
    {turn},
    case when bool_and(checks.is_sampled and not checks.lacks_calls) then max(checks.is_broken::int) end
        as soft_violation
from fct_turns as turns
join fct_turn_checks as checks on {same(("scope_id", "user_key", "turn_key"), "turns", "checks")}
semi join days on turns.scope_id = days.scope_id and turns.day = days.scope_day
where not checks.is_hard
group by {turn}"""

    def _scores(self) -> str:
        """Scores of one time are averaged, so that no choice is made among them. A label may name no judge."""
        trusted = self.terms.text(self.trusted_grader).sql if self.trusted_grader else "null"
        turn = ("scope_id", "invocation_key")
        return f"""
with
newest as (
    select * from {nested(SCOPE_SCORES)} as given
    where score is not null and is_of_rubric
    qualify ts_us = max(ts_us) over (partition by scope_id, invocation_key, grader, label_for, score_id)
),
scores as (
    select
        scope_id, invocation_key, grader, label_for,
        avg(score) as score, {self._first_array("attributes")} as attributes, min(further) as further
    from (
        select
            scope_id, invocation_key, grader, label_for, score_id,
            avg(distinct score) as score, {self._first_array("attributes")} as attributes, min(further) as further
        from newest group by all
    ) as by_id
    group by all
),
labels as (select * from scores where grader = {trusted})
select
    {", ".join(f"turns.{name}" for name in PLACE)}, turns.is_counted, turns.ts_us,
    scores.grader, scores.label_for, scores.score, scores.attributes, scores.further,
    coalesce(own_label.score, any_label.score) as trusted_score
from fct_turns as turns
join scores on turns.scope_id = scores.scope_id and turns.turn_key = scores.invocation_key
left join labels as own_label on {same(turn, "scores", "own_label")} and own_label.label_for = scores.grader
left join labels as any_label on {same(turn, "scores", "any_label")} and any_label.label_for is null"""
