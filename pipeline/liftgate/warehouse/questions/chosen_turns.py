"""The turns of a live test that meet a user's condition, with the other turns of their sessions."""

from dataclasses import dataclass

from liftgate.warehouse.questions.selection import Selection


@dataclass(frozen=True)
class SessionTurn:
    key: int
    user_key: int
    session_key: int
    user_id: str
    is_chosen: bool


def session_turns(selection: Selection) -> list[SessionTurn]:
    """Return them in order of time."""
    rows = selection.traffic.engine.rows(f"""
        with chosen as ({selection.turns()})
        select turn_key, turns.user_key, turns.session_key, users.user_id, own.invocation_key is not null as is_chosen
        from ({selection.traffic.rows("turns")}) as turns
        semi join chosen on turns.user_key = chosen.user_key and turns.session_key = chosen.session_key
        left join chosen as own
            on turns.user_key = own.user_key and turns.session_key = own.session_key and turn_key = own.invocation_key
        join raw.users as users on turns.user_key = users.user_key
        order by ts_us, turn_key
    """)
    return [SessionTurn(*row.values()) for row in rows]
