"""Whole sessions of a live test: what was said, what the agent did, and what came of it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from liftgate.design.calendar import EPOCH, instant_us
from liftgate.warehouse.questions.columns import is_text
from liftgate.warehouse.questions.selection import NEWEST_SCORES
from liftgate.warehouse.questions.traffic import Traffic

SESSIONS_AT_A_TIME = 1_000
OF_TURNS = {
    "model_calls": """
        model_version, logged_status as status, known_input_tokens as input_tokens,
        known_cached_tokens as cached_tokens, known_output_tokens as output_tokens,
        case when not lacks_cost then cost_usd end as cost_usd, fate""",
    "tool_calls": "tool, status, is_ok, effect, fate",
}

Row = dict[str, Any]
Conversation = dict[str, Any]


class SessionKey(NamedTuple):
    user_key: int | str
    """Spark keeps the id itself."""
    session_key: int


def first_sessions(traffic: Traffic, sessions: str, order: str, limit: int, offset: int = 0) -> list[SessionKey]:
    """Return some of the sessions that a query gives. The keys, which are hashes, break ties."""
    rows = traffic.engine.rows(f"""
        select user_key, session_key from ({sessions}) as chosen
        order by {order}, session_key, user_key limit {limit} offset {offset}""")
    return [SessionKey(**row) for row in rows]


def read_conversations(traffic: Traffic, keys: Sequence[SessionKey]) -> Iterator[Conversation]:
    """Yield them in the order given. Text that is past raw_text_days is left out."""
    for start in range(0, len(keys), SESSIONS_AT_A_TIME):
        yield from _Reading(traffic, keys[start : start + SESSIONS_AT_A_TIME]).conversations()


class _Reading:
    def __init__(self, traffic: Traffic, keys: Sequence[SessionKey]) -> None:
        self.traffic, self.keys, self.engine = traffic, keys, traffic.engine
        self.text_from_us = traffic.project.settings.text_from_us
        self.of_users = self._among("user_key", (key.user_key for key in keys))
        sessions = self._among("session_key", (key.session_key for key in keys))
        self.of_sessions = f"scope_id = {traffic.scope_id} and {self.of_users} and {sessions}"

    def _among(self, column: str, keys: Iterable[int | str]) -> str:
        listed = {self.engine.literal(key) if isinstance(key, str) else str(key) for key in keys}
        return f"{column} in ({', '.join(sorted(listed)) or 'null'})"

    def _rows(self, key: str, columns: str, rows: str) -> dict[Any, list[Row]]:
        """Return rows in order of time, by their values of `key`."""
        found = defaultdict(list)
        for row in self.engine.rows(f"select {key}, ts_us, {columns}, further from {rows} order by all nulls first"):
            place = tuple(row.pop(name) for name in key.split(", "))
            found[place if len(place) > 1 else place[0]].append(self._shown(row))
        return found

    def _shown(self, row: Row) -> Row:
        at_us, further = row.pop("ts_us"), json.loads(row.pop("further") or "{}")
        row = {"ts": EPOCH + timedelta(microseconds=at_us)} | row
        row |= {name: value for name, value in further.items() if name not in row and value is not None}
        return row | {name: None for name in row if at_us < self.text_from_us and is_text(name)}

    def conversations(self) -> Iterator[Conversation]:
        session, turn = "user_key, session_key", "invocation_key"
        turns = self._rows(
            session,
            "turn_key, unit_key, session_id, invocation_id, latency_us / 1e3 as latency_ms, "
            "case when unpriced_calls = 0 then cost_usd end as cost_usd",
            f"""fct_turns join (
                select user_key, turn_key, min(further) as further, min(session_id) as session_id,
                    min(invocation_id) as invocation_id
                from stg_exposures where {self.of_users} group by all
            ) as logged using (user_key, turn_key)
            where {self.of_sessions} and is_counted""",
        )
        every_turn = [row for rows in turns.values() for row in rows]
        of_turns = self._among(turn, (row["turn_key"] for row in every_turn))
        is_shown = "fate is not null and fate != 'repeat'"
        calls = {
            log: self._rows(turn, columns, f"fct_{log} where {self.of_sessions} and {of_turns} and {is_shown}")
            for log, columns in OF_TURNS.items()
        }
        said = self._rows(turn, "output, input", f"raw.transcripts where problem is null and {of_turns}")
        scores = self._rows(
            turn, "grader, score, rationale, label_for", f"({NEWEST_SCORES}) as newest where {of_turns}"
        )
        outcomes = self._rows(session, "event, value, fate", f"fct_outcomes where {self.of_sessions} and {is_shown}")
        units = self._among("unit_key", (row["unit_key"] for row in every_turn))
        members = self.engine.rows(f"select * from ({self.traffic.members()}) as members where {units}")
        by_unit = {row["unit_key"]: row for row in members}
        user_ids = self.engine.rows(f"select user_key, user_id from raw.users where {self.of_users}")
        by_user = {row["user_key"]: row["user_id"] for row in user_ids}
        for key in self.keys:
            member, session_id = by_unit[turns[key][0]["unit_key"]], turns[key][0]["session_id"]
            own_scores = []
            for row in turns[key]:
                turn_key = row.pop("turn_key")
                del row["unit_key"], row["session_id"]
                texts = (said.get(turn_key) or [{}])[-1]
                row |= {name: texts.get(name) for name in ("input", "output")}
                row |= {log: rows[turn_key] for log, rows in calls.items()}
                # A rationale may quote the turn, however much later it was written.
                expired = {"rationale": None} if instant_us(row["ts"]) < self.text_from_us else {}
                own_scores += [{"invocation_id": row["invocation_id"]} | score | expired for score in scores[turn_key]]
            yield {
                "user_id": member["user_id"] if member["unit_key"] == key.user_key else by_user[key.user_key],
                "session_id": session_id,
                "arm": self.traffic.experiment.design.arm_names[member["arm_index"]],
                "turns": turns[key],
                "outcomes": outcomes[key],
                "scores": own_scores,
            }


def blind(conversation: Conversation) -> list[dict[str, str]]:
    """Return what was said and which tools were called. It tells neither the arm nor the outcome."""
    steps = []
    for turn in conversation["turns"]:
        steps += [{"user": turn["input"]}] if turn["input"] else []
        steps += [{"tool": call["tool"], "status": "ok" if call["is_ok"] else "error"} for call in turn["tool_calls"]]
        steps += [{"assistant": turn["output"]}] if turn["output"] else []
    return steps if any("tool" not in step for step in steps) else []
