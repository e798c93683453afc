"""The turns or the sessions of a live test that have a transcript, for judges and people. None tells its arm."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from liftgate.design.calendar import instant_us
from liftgate.warehouse.questions.conversations import SessionKey, blind, read_conversations
from liftgate.warehouse.questions.traffic import Traffic

KEYS_AT_A_TIME = 10_000


@dataclass(frozen=True)
class Turn:
    key: int
    """A hash of the invocation id. Samples are taken in its order."""
    invocation_id: str
    ts_us: int
    input: str | None
    output: str | None

    @property
    def has_text(self) -> bool:
        return self.input is not None or self.output is not None


@dataclass(frozen=True)
class Scored:
    turn_key: int
    grader: str
    label_for: str | None
    rubric_digest: str | None


class Transcripts:
    """Of a built warehouse. Sessions that are still open are included, so that they are graded before they count."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic, self.engine = traffic, traffic.engine
        self.turns_of_test = f"""
            select
                turn_key as invocation_key, unit_key, turns.user_key, session_key, turns.day, turns.ts_us, members.arm
            from ({traffic.rows("turns")}) as turns join ({traffic.members()}) as members using (unit_key)"""
        self.of_test = f"({self.turns_of_test}) as of_test"
        self._text_from_us = traffic.project.settings.text_from_us

    def keys(self) -> list[int]:
        """In rising order. A turn whose text has expired keeps its place, so that the sample does not shift."""
        found = self.engine.table(f"""
            select distinct invocation_key from raw.transcripts semi join {self.of_test} using (invocation_key)
            where problem is null order by invocation_key
        """)
        return list(found["invocation_key"].to_pylist())

    def scores(self) -> dict[int, list[Scored]]:
        """By turn."""
        found = defaultdict(list)
        for row in self.engine.rows(f"""
            select distinct invocation_key as turn_key, grader, label_for, rubric_digest
            from stg_scores semi join {self.of_test} using (invocation_key)
            where score is not null
        """):
            found[row["turn_key"]].append(Scored(**row))
        return found

    def count_by_arm(self, keys: Collection[int]) -> dict[str, int]:
        wanted = ", ".join(["null", *map(str, keys)])
        counts = f"select arm, count(*) as turns from {self.of_test} where invocation_key in ({wanted}) group by arm"
        return {row["arm"]: row["turns"] for row in self.engine.rows(counts)}

    def turns(self, keys: Sequence[int]) -> list[Turn]:
        """Each one's newest transcript, in the order given. Text that is past raw_text_days is left out."""
        found: dict[int, Turn] = {}
        texts = (f"case when ts_us >= {self._text_from_us} then {name} end as {name}" for name in ("input", "output"))
        columns = ", ".join(texts)
        for start in range(0, len(keys), KEYS_AT_A_TIME):
            wanted = ", ".join(map(str, keys[start : start + KEYS_AT_A_TIME]))
            for row in self.engine.rows(f"""
                select invocation_key, invocation_id, ts_us, {columns} from raw.transcripts
                where problem is null and invocation_key in ({wanted})
                order by ts_us, output nulls first, input nulls first
            """):
                found[row["invocation_key"]] = Turn(*row.values())
        return [found[key] for key in keys]


class SessionTranscripts(Transcripts):
    """Each session whose window has closed stands as its first turn, which gets its scores."""

    def __init__(self, traffic: Traffic) -> None:
        super().__init__(traffic)
        said = "(select invocation_key from raw.transcripts where problem is null) as said"
        self.of_test = f"""(
            with turns as ({self.turns_of_test} where turns.day <= {traffic.experiment.last_cutoff})
            select * from turns
            semi join (select user_key, session_key from turns semi join {said} using (invocation_key)) as with_text
                using (user_key, session_key)
            qualify row_number() over (partition by user_key, session_key order by ts_us, invocation_key) = 1
        ) as of_test"""

    @cached_property
    def _sessions(self) -> dict[int, SessionKey]:
        # A turn without an id can have no score.
        query = f"select invocation_key, user_key, session_key from {self.of_test} where invocation_key >= 0 order by 1"
        return {
            row["invocation_key"]: SessionKey(row["user_key"], row["session_key"]) for row in self.engine.rows(query)
        }

    def keys(self) -> list[int]:
        return list(self._sessions)

    def turns(self, keys: Sequence[int]) -> list[Turn]:
        """The `input` of each is its whole conversation."""
        found, sessions = [], read_conversations(self.traffic, [self._sessions[key] for key in keys])
        for key, session in zip(keys, sessions, strict=True):
            first, text = session["turns"][0], as_lines(blind(session)) or None
            found.append(Turn(key, first["invocation_id"], instant_us(first["ts"]), text, None))
        return found


def as_lines(steps: Sequence[dict[str, str]]) -> str:
    """Return a line of JSON for each step, so that no text can pass for another speaker's."""
    return "\n".join(json.dumps(step, ensure_ascii=False) for step in steps)
