"""Giving trials their graders' scores. Equal content is graded once."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import cycle
from typing import Any

from liftgate.design.cases import Case, as_reported
from liftgate.design.fields import fold
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Project
from liftgate.evals.budget import Spender
from liftgate.evals.graders import Grader, Shown
from liftgate.evals.judges import Grade
from liftgate.evals.ledger import Ledger, Row
from liftgate.progress import Progress


class Marker(Spender):
    def __init__(self, project: Project, design: OfflineDesign, progress: Progress) -> None:
        super().__init__(project, design, progress)
        self.design = design
        self.graders: list[Grader] = []
        self._grading: dict[str, asyncio.Future[Grade]] = {}
        self._marked: set[tuple[str, str]] = set()

    def use_graders(self, names: Iterable[str], cases: Sequence[Case]) -> None:
        distinct = {fold(name): name for name in names}.values()
        self.graders = [Grader(self.project, self.design, name, self.chat) for name in distinct]
        for grader in self.graders:
            if grader.endpoint:
                self.ledger.secret_names.add(grader.endpoint.api_key_env)
            for case in cases:
                grader.require_gradable(case)

    def grade_of(self, trial: Row, grader: str | None = None) -> Row | None:
        """The newest usable score of a grader, by default the design's."""
        name = grader or self.design.grader or ""
        return self.ledger.scores.get((trial["invocation_id"], fold(name), self.design.rubric_digest(name)))

    def score(self, trial: Row, grader: str | None = None) -> float | None:
        """From 0 to 1, as the pipeline will count it."""
        if trial["status"] != "ok":
            return 0.0
        row = self.grade_of(trial, grader)
        return row["score"] / self.design.max_score if row else None

    async def grade(self, trials: Iterable[tuple[Row, Case]]) -> None:
        """Those that have no usable score from a grader as it is now."""
        graders = [grader for grader in self.graders if not grader.grading.pairwise]
        await self._mark_due([(grader, trial, case, None) for trial, case in trials for grader in graders], "Grading")

    async def grade_pairs(self, baseline: Mapping[str, Sequence[Row]], trials: Iterable[tuple[Row, Case]]) -> None:
        """Each of the candidate's trials meets one of the baseline's of its case, which take turns."""
        turns = {case_id: cycle(rows) for case_id, rows in baseline.items() if rows}
        pairs = [(trial, case, next(turns[case.id])) for trial, case in trials if case.id in turns]
        graders = [grader for grader in self.graders if grader.grading.pairwise]
        await self._mark_due([(grader, *pair) for pair in pairs for grader in graders], "Comparing")

    async def _mark_due(self, marks: Sequence[tuple[Grader, Row, Case, Row | None]], stage: str) -> None:
        await self._each([partial(self._mark, *mark) for mark in marks if self._is_due(*mark)], stage)

    async def _grade_new(self, trial: Row, case: Case) -> None:
        for grader in self.graders:
            if not grader.grading.pairwise and self._is_due(grader, trial, case):
                await self._mark(grader, trial, case)

    def _is_due(self, grader: Grader, trial: Row, case: Case, other: Row | None = None) -> bool:
        if trial["status"] != "ok":
            return False
        newest = self.grade_of(trial, grader.name) or {}
        if newest and any(row and row["status"] == "ok" and row["output"] is None for row in (trial, other)):
            # Its text has expired, and an empty answer's score must not replace the real one's.
            return False
        key = grader.key(case, *self._shown(case, trial, other))
        # A grader that gave no score is asked again in the next run, and not in this one.
        return newest.get("content_key") != key and (trial["invocation_id"], key) not in self._marked

    def _shown(self, case: Case, trial: Row, other: Row | None) -> tuple[Shown, Shown | None]:
        def shown(row: Row) -> Shown:
            # With a simulated user, each trial has a conversation of its own.
            said = self.ledger.redact(row["input"]) if case.user and row["input"] else case.shown_input
            state = json.loads(self.ledger.redact(row.get("state") or "null"))
            return Shown(said, self.ledger.redact(row["output"] or ""), tool_calls_of(self.ledger, row), state)

        return shown(trial), shown(other) if other and other["status"] == "ok" else None

    async def _mark(self, grader: Grader, trial: Row, case: Case, other: Row | None = None) -> None:
        shown = self._shown(case, trial, other)
        key = grader.key(case, *shown)
        self._marked.add((trial["invocation_id"], key))
        if known := self.ledger.grades_by_key.get(key):
            grade = Grade(known["score"], known["rationale"])
        else:
            if key not in self._grading:
                ask = partial(self._ask_grader, endpoint=grader.endpoint)
                self._grading[key] = asyncio.ensure_future(grader.grade(ask, case, *shown))
            grade = await self._grading[key]
        row = {"invocation_id": trial["invocation_id"], "grader": grader.name, "ts": datetime.now(UTC)}
        made = {"rubric_digest": grader.rubric_digest, "content_key": key}
        self.ledger.add(scores=[row | made | {"score": grade.score, "rationale": grade.rationale}])


def tool_calls_of(ledger: Ledger, trial: Row) -> list[dict[str, Any]]:
    """A trial that Liftgate did not run brings its own."""
    calls = sorted(ledger.calls_of("tool_calls", trial), key=lambda call: call["ts"]) or trial.get("tool_calls", [])
    return list(map(as_reported, calls))
