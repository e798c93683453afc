"""The turns of a live test that have a transcript, for judges and people. No turn that is fetched tells its arm."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from liftgate.design.calendar import midnight_us
from liftgate.design.metrics import MetricWindow
from liftgate.design.plan import Experiment
from liftgate.warehouse.building import part_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan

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

    def __init__(self, engine: Engine, plan: Plan, test: Experiment) -> None:
        self.engine = engine
        graded = test.by_window.get(MetricWindow(test.design.outcome_window), test)
        with engine.connect() as connection:
            ids = part_ids(connection)
        self.of_test = f"""(
            select turns.turn_key as invocation_key, turns.scope_id, turns.user_key, turns.session_key, members.arm
            from fct_turns as turns join dim_members as members on turns.unit_key = members.unit_key
            where turns.scope_id = {ids[plan.digest(graded.analysis.scope)]} and turns.is_counted
                and members.analysis_id = {ids[plan.analysis_digest(graded)]} and members.arm_index is not null
        ) as of_test"""
        days = plan.project.settings.raw_text_days
        self._text_from_us = midnight_us(datetime.now(UTC).date() - timedelta(days)) if days else 0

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
            from raw.scores semi join {self.of_test} using (invocation_key)
            where problem is null and score is not null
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
