"""The turns of a live test that meet a user's condition."""

from typing import NamedTuple

from liftgate.warehouse.questions.conversations import SessionKey
from liftgate.warehouse.questions.selection import Selection


class ChosenTurn(NamedTuple):
    session: SessionKey
    invocation_id: str | None


def chosen_turns(selection: Selection) -> list[ChosenTurn]:
    """Return the newest first."""
    rows = selection.traffic.engine.rows(f"""
        select turns.user_key, turns.session_key, invocation_id
        from ({selection.traffic.rows("turns", with_logged=True)}) as turns
        semi join ({selection.turns()}) as chosen
            on turns.user_key = chosen.user_key and turns.session_key = chosen.session_key and turn_key = invocation_key
        order by ts_us desc, turn_key desc
    """)
    return [ChosenTurn(SessionKey(row["user_key"], row["session_key"]), row["invocation_id"]) for row in rows]
