"""A support agent's logs: two weeks of history, two in which five tests share the same users, and three days more."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from liftgate.agent.assignment import assign

START, END = date(2026, 3, 2), date(2026, 3, 15)
ARMS = {"control": 0.5, "treatment": 0.5}
TESTS = ("triage_v2", "streaming", "long_reasoning", "aa_check")
MODEL, NEW_MODEL = "flash-001", "flash-002"
RAMP, RAMP_SHARES = "short_answers", {0: 0.05, 3: 0.2, 7: 0.5}
"""The treatment's share, by the day on which each phase begins."""
NEW_MODEL_DAY = 14
"""The provider changes the model when the tests have ended."""
THUMBS_DOWN, IF_SHORT, ON_NEW_MODEL = 0.06, 0.045, 0.2

USERS = 20_000
RESOLUTION_RATE = 0.61
TRIAGE_GAIN = 0.027
REASONING_GAIN = 0.03
REASONING_OUTPUT_FACTOR = 1.7
STREAMING_TIMEOUTS = 0.04

SECOND_MS, HOUR_MS, DAY_MS = 1_000, 3_600_000, 86_400_000
Numbers = NDArray[np.int64]


def salt(test: str) -> str:
    return f"{test}-mar-2026"


class SupportAgent:
    """Users differ in how hard and how long their questions are, so their sessions are correlated."""

    def __init__(self, seed: int) -> None:
        # RandomState's streams are frozen across NumPy releases, so the demo tells the same story everywhere.
        self.random = np.random.RandomState(seed)
        self.rating = np.random.RandomState([seed, 1])
        self.user_ids = np.array([f"user-{number}" for number in range(USERS)])
        self.treated = {
            test: np.array([assign(user, salt=salt(test), arms=ARMS) == "treatment" for user in self.user_ids])
            for test in TESTS
        }
        self.wordiness = self.random.lognormal(0, 0.25, USERS)
        self.times_out = self.treated["streaming"] & (self.random.rand(USERS) < STREAMING_TIMEOUTS)

        visits = self.random.gamma(2, 0.6, USERS)
        past, live = _each(self.random.poisson(1 + visits)), _each(1 + self.random.poisson(visits))
        after = _each(self.random.poisson((1 + visits) * 3 / 14))
        self.session_user = np.concatenate([past, live, after])
        self.is_live = np.arange(len(self.session_user)) >= len(past)
        # Sessions end before midnight, so that none straddles the start.
        periods = ((-14, 0, len(past)), (0, 14, len(live)), (14, 17, len(after)))
        days = np.concatenate([self.random.randint(*period) for period in periods])
        self.session_ms = days * DAY_MS + self.random.randint(0, 23 * HOUR_MS, len(days))

        self.is_short, self.is_on_new_model = self._ramp(days), days >= NEW_MODEL_DAY

        self.turn_session = _each(self.random.geometric(0.55, len(days)))
        self.turn_user = self.session_user[self.turn_session]
        self.turn_ms = self.session_ms[self.turn_session] + 45 * SECOND_MS * _position(self.turn_session)
        self.is_answered = ~(self.is_live[self.turn_session] & self.times_out[self.turn_user])

        self.call_turn = _each(self.random.geometric(0.7, len(self.turn_ms)) * self.is_answered)
        steps = _position(self.call_turn) + 0.3 + self.random.exponential(0.7, len(self.call_turn))
        self.call_ms = self.turn_ms[self.call_turn] + (900 * steps * self._of_calls(self.wordiness)).astype(np.int64)

    def logs(self) -> dict[str, pa.Table]:
        return {
            "outcomes": pa.concat_tables([self._outcomes(), self._thumbs_down()]),
            "exposures": self._exposures(),
            "model_calls": self._model_calls(),
            "tool_calls": self._tool_calls(),
        }

    def _ramp(self, days: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return whether each session has the treatment."""
        treated = np.zeros(len(days), bool)
        for first, share in RAMP_SHARES.items():
            arms = {"control": 1 - share, "treatment": share}
            of_users = np.array([assign(user, salt=salt(RAMP), arms=arms) == "treatment" for user in self.user_ids])
            treated |= of_users[self.session_user] & (days >= first)
        return treated

    def _thumbs_down(self) -> pa.Table:
        chances = np.where(self.is_on_new_model, ON_NEW_MODEL, np.where(self.is_short, IF_SHORT, THUMBS_DOWN))
        rated = np.flatnonzero(self.rating.rand(len(chances)) < chances)
        return self._events(rated, np.full(len(rated), "thumbs_down"), 20 * SECOND_MS, "rating")

    def _of_calls(self, by_user: NDArray[np.generic]) -> NDArray[np.float64]:
        return np.asarray(by_user[self.turn_user[self.call_turn]], np.float64)

    def _exposures(self) -> pa.Table:
        platforms = self.random.choice(["web", "ios", "android"], USERS, p=[0.5, 0.3, 0.2])
        is_live = self.is_live[self.turn_session]

        def logged(turns: Numbers, test: str | None, delay_ms: int = 0) -> pa.Table:
            users = self.turn_user[turns]
            treated = self.treated[test][users] if test in self.treated else self.is_short[self.turn_session[turns]]
            arms = np.where(treated, "treatment", "control") if test else [None] * len(turns)
            return pa.table(
                {
                    "user_id": self.user_ids[users],
                    "ts": _times(self.turn_ms[turns] + delay_ms),
                    "experiment": pa.array([test] * len(turns), pa.string()),
                    "arm": pa.array(arms, pa.string()),
                    "session_id": _ids("session", self.turn_session[turns]),
                    "invocation_id": _ids("turn", turns),
                    "platform": platforms[users],
                }
            )

        return pa.concat_tables(
            [
                logged(np.flatnonzero(~is_live), None),
                *(logged(np.flatnonzero(is_live), test) for test in (*TESTS, RAMP) if test != "streaming"),
                # The fault: this test logs after the model has answered, so a turn that times out leaves no row.
                logged(np.flatnonzero(is_live & self.is_answered), "streaming", delay_ms=2 * SECOND_MS),
            ]
        )

    def _model_calls(self) -> pa.Table:
        count = len(self.call_turn)
        reasons = self._of_calls(self.treated["long_reasoning"]) * self.is_live[self.turn_session[self.call_turn]]
        input_tokens = self._of_calls(self.wordiness) * self.random.uniform(750, 2250, count)
        output_tokens = self._of_calls(self.wordiness) * self.random.uniform(100, 300, count)
        return pa.table(
            {
                "invocation_id": _ids("turn", self.call_turn),
                "ts": _times(self.call_ms),
                "call_id": _ids("call", _position(self.call_turn)),
                "model_version": np.where(self.is_on_new_model[self.turn_session[self.call_turn]], NEW_MODEL, MODEL),
                "input_tokens": input_tokens.astype(np.int64),
                "cached_tokens": (input_tokens * 0.5 * (_position(self.call_turn) > 0)).astype(np.int64),
                "output_tokens": (output_tokens * REASONING_OUTPUT_FACTOR**reasons).astype(np.int64),
            }
        )

    def _tool_calls(self) -> pa.Table:
        calls = np.flatnonzero(_position(self.call_turn) > 0)
        return pa.table(
            {
                "invocation_id": _ids("turn", self.call_turn[calls]),
                "ts": _times(self.call_ms[calls] - 200),
                "call_id": _ids("tool", calls),
                "tool": self.random.choice(["lookup_order", "search_help"], len(calls)),
                "status": np.where(self.random.rand(len(calls)) < 0.03, "error", "ok"),
            }
        )

    def _outcomes(self) -> pa.Table:
        # The triage test's control also has half of the reasoning test's gain and half of the timeouts.
        mean = RESOLUTION_RATE / (1 - STREAMING_TIMEOUTS / 2) - REASONING_GAIN / 2
        ease = self.random.beta(4 * mean, 4 * (1 - mean), USERS)[self.session_user]
        gain = TRIAGE_GAIN * self.treated["triage_v2"] + REASONING_GAIN * self.treated["long_reasoning"]
        chance = ease + self.is_live * gain[self.session_user] * (1 - ease) / (1 - mean)
        left_unanswered = self.is_live & self.times_out[self.session_user]
        failed = np.flatnonzero((self.random.rand(len(ease)) > chance) & ~left_unanswered)
        handed_off = self.random.rand(len(failed)) < 0.7
        delay_ms = np.where(handed_off, 30 * SECOND_MS, self.random.randint(HOUR_MS, 70 * HOUR_MS, len(failed)))
        return self._events(failed, np.where(handed_off, "handoff", "ticket_reopened"), delay_ms, "event")

    def _events(self, sessions: Numbers, events: NDArray[np.str_], delay_ms: Numbers | int, prefix: str) -> pa.Table:
        return pa.table(
            {
                "user_id": self.user_ids[self.session_user[sessions]],
                "ts": _times(self.session_ms[sessions] + delay_ms),
                "event": events,
                "session_id": _ids("session", sessions),
                "event_id": _ids(prefix, sessions),
            }
        )


def _each(counts: NDArray[np.integer]) -> Numbers:
    """The parent of each child, given each parent's number of children."""
    return np.repeat(np.arange(len(counts)), counts)


def _position(parents: Numbers) -> Numbers:
    """Each child's place among its parent's, from 0."""
    return np.arange(len(parents)) - np.searchsorted(parents, parents)


def _ids(prefix: str, numbers: Numbers) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")


def _times(since_start_ms: Numbers) -> pa.Array:
    start_ms = (datetime.combine(START, time(), UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1)
    return pa.array(start_ms + since_start_ms, pa.timestamp("ms", "UTC"))
