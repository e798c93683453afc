"""Grading the turns and the sessions of a live test."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from liftgate.design.digests import digest
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Project
from liftgate.design.rubrics import Rubric
from liftgate.errors import LiftgateError
from liftgate.evals.budget import Spender
from liftgate.evals.judges import NO_JUDGE, SESSION_INSTRUCTION, Grade, ask_judge
from liftgate.progress import Progress
from liftgate.warehouse.transcripts import Turn


class LiveJudge(Spender):
    """It sees the rubric and what was said, and of a session the tools that were called. It sees nothing else."""

    def __init__(self, project: Project, design: OnlineDesign, progress: Progress, max_cost: float | None) -> None:
        super().__init__(project, design, progress)
        if not (endpoint := design.judge or project.settings.judge):
            raise LiftgateError(NO_JUDGE)
        self.endpoint, self.max_cost_usd = endpoint, max_cost or self.max_cost_usd
        self.use_model(endpoint)

    async def grade(self, due: Sequence[tuple[Turn, Rubric]]) -> None:
        """In the order given, so that a stop leaves the start of it."""
        await self._each([partial(self._grade, turn, rubric) for turn, rubric in due], "Grading")

    async def _grade(self, turn: Turn, rubric: Rubric) -> None:
        # Without the grader's name, so that another design's answer to the same question is reused.
        key = digest(turn.key, rubric.question, rubric.model)
        if known := self.ledger.grades_by_key.get(key):
            grade = Grade(known["score"], known["rationale"])
            self.tally.reused += 1
        else:
            asking = self._ask_of_turn(turn, rubric) if rubric.of == "turn" else self.ask(turn.input, rubric.text)
            grade = await asking
            self.tally.runs += grade.score is not None
        if grade.score is not None:
            row = {"invocation_id": turn.invocation_id, "grader": rubric.grader, "ts": datetime.now(UTC)}
            made = {"rubric_digest": rubric.score_digest, "judge_model": rubric.model, "content_key": key}
            self.ledger.add(scores=[row | made | {"score": grade.score, "rationale": grade.rationale}])

    async def _ask_of_turn(self, turn: Turn, rubric: Rubric) -> Grade:
        asked = {"input": self.ledger.redact(turn.input or ""), "scoring_criteria": rubric.text}
        asked["answer"] = self.ledger.redact(turn.output or "")
        return await self._ask_grader(partial(ask_judge, self.chat, self.endpoint, asked), self.endpoint)

    async def ask(self, conversation: str | None, question: str) -> Grade:
        """Ask about a whole conversation."""
        asked = {"conversation": self.ledger.redact(conversation or ""), "scoring_criteria": question}
        attempt = partial(ask_judge, self.chat, self.endpoint, asked, instruction=SESSION_INSTRUCTION)
        return await self._ask_grader(attempt, self.endpoint)
