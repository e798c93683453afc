"""Scoring one answer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import Any

from liftgate.design.cases import Case
from liftgate.design.digests import digest
from liftgate.design.graders import Grading, runnable
from liftgate.design.offline import OfflineDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.evals import judges
from liftgate.evals.actions import call_faults, expected_calls, state_faults
from liftgate.evals.chat import Chat
from liftgate.evals.code_versions import CodeVersions, files_used, version_name
from liftgate.evals.functions import Function, imported_files, source_of
from liftgate.evals.judges import NO_JUDGE, Grade, ask_judge, ask_preference
from liftgate.evals.matching import contains
from liftgate.evals.trees import working_tree
from liftgate.evals.watching import Use, watched_here

OF_ACTIONS, MOST_FAULTS = ("tool_calls", "state"), 5

Ask = Callable[[Callable[[], Awaitable[Grade]]], Awaitable[Grade]]
"""Makes one paid call, with its retries."""


@dataclass(frozen=True)
class Shown:
    """What a grader may see of a trial. It is never told the arm."""

    input: str
    answer: str
    tool_calls: list[dict[str, Any]]
    state: Any = None

    @property
    def for_a_judge(self) -> dict[str, Any]:
        return {"input": self.input, "answer": self.answer, "tool_calls": self.tool_calls}


class Grader:
    def __init__(self, project: Project, design: OfflineDesign, name: str, chat: Chat) -> None:
        self.name, self.chat, self.most, self.rubric_digest = name, chat, design.max_score, design.rubric_digest(name)
        try:
            self.grading = design.grading_of(name) or Grading(use=runnable(name))
        except ValueError as error:
            raise LiftgateError(f"The grader {name} {error} Or define it under `graders`.") from None
        use, root = self.grading.use or "", project.folder.root
        self.function, self.code = None, None
        if ":" in use:
            with watched_here(tree := working_tree(project.folder)) as uses:
                self.function = Function(root, use)
        self.endpoint = design.judge or project.settings.judge if self.grading.is_by_model else None
        if self.grading.is_by_model and not self.endpoint:
            raise LiftgateError(NO_JUDGE)
        self.files: list[Path] = []
        self.is_ok = project.settings.of_log("tool_calls").is_ok
        self.sees_calls, self.sees_state = use in ("", "tool_calls"), use == "state"
        how: object = "whole words" if use == "contains" else self.grading.options or None
        if use == "tool_calls":
            how = how, project.settings.of_log("tool_calls").successes
        elif self.endpoint:
            chat.client(self.endpoint)
            instruction = judges.PAIRWISE_INSTRUCTION if self.grading.pairwise else judges.RUBRIC_INSTRUCTION
            how = self.endpoint.model, judges.INSTRUCTION if use else instruction
        elif self.function:
            parameters = signature(self.function.target).parameters
            self.wanted = [name for name in ("tool_calls", "state") if name in parameters]
            self.sees_calls, self.sees_state = "tool_calls" in self.wanted, "state" in self.wanted
            self.function.require_arguments("case", "output", *self.wanted)
            self.files = [module, *imported_files(module, [root])] if (module := self.function.path) else []
            how = *source_of(use, module), *(source_of(path.name, path) for path in self.files[1:])
        self.digest = digest(use or self.grading.judge or self.grading.pairwise, how, self.most)
        if self.function:
            self.code = CodeVersions(project.folder).find(tree, design.logged_as, "", self.digest, {}, [])
            self._record(uses)
            # The first version keeps the digest of the modules alone, under which earlier grades are stored.
            if self.code.name != version_name(self.digest, "", {}, 0):
                self.digest = self.code.name

    def _record(self, uses: list[tuple[Use, Path]]) -> None:
        """Its modules are in its digest already. These are its data files."""
        if self.code:
            data = [(use, path) for use, path in uses if path.suffix != ".py"]
            self.code.add(files_used(self.code.tree, data, is_declared=True))

    def require_gradable(self, case: Case) -> None:
        has_criteria = self.endpoint and case.scoring_criteria
        if self.grading.use == "tool_calls":
            expected_calls(case)
        elif self.grading.use == "state":
            if case.value("expected_state") is None:
                raise LiftgateError(f"The case {case.id} has no expected_state, which the grader {self.name} needs.")
        elif self.grading.use and not (self.function or case.expected_output or has_criteria):
            needs = "expected_output or scoring_criteria" if self.endpoint else "expected_output"
            raise LiftgateError(f"The case {case.id} has no {needs}, which the grader {self.name} needs.")

    def key(self, case: Case, shown: Shown, baseline: Shown | None = None) -> str:
        """Equal for whatever would get the same grade."""
        reads_whole_case = self.function or self.grading.use in OF_ACTIONS
        asked = case.values if reads_whole_case else (shown.input, case.expected_output, case.scoring_criteria)
        further = [shown.tool_calls, baseline and baseline.for_a_judge] if self.sees_calls else []
        return digest(self.digest, asked, shown.answer, *further, *([shown.state] if self.sees_state else []))

    async def grade(self, ask: Ask, case: Case, shown: Shown, baseline: Shown | None = None) -> Grade:
        if self.grading.pairwise:
            return await self._prefer(ask, case, shown, baseline)
        if self.function and self.code:
            with watched_here(self.code.tree) as uses:
                grade = await ask(partial(self._call, self.function, case, shown))
            self._record(uses)
            return grade
        if self.endpoint:
            data: dict[str, Any] = {"input": shown.input, "expected_output": case.expected_output}
            data |= {"scoring_criteria": case.scoring_criteria, "answer": shown.answer}
            if rubric := self.grading.judge:
                data = {"rubric": rubric} | data | {"tool_calls": shown.tool_calls}
            instruction = judges.RUBRIC_INSTRUCTION if rubric else judges.INSTRUCTION
            return await ask(partial(ask_judge, self.chat, self.endpoint, data, self.most, instruction))
        if self.grading.use in OF_ACTIONS:
            if self.sees_state:
                faults = state_faults(case, shown.state, self.grading)
            else:
                faults = call_faults(expected_calls(case), shown.tool_calls, self.grading, self.is_ok)
            return Grade(0 if faults else self.most, " ".join(faults[:MOST_FAULTS]) or None)
        expected = case.expected_output or ""
        is_right = shown.answer.strip() == expected if self.grading.use == "exact" else contains(shown.answer, expected)
        return Grade(self.most * is_right, None if is_right else f"Expected: {expected}")

    async def _prefer(self, ask: Ask, case: Case, shown: Shown, baseline: Shown | None) -> Grade:
        """In both orders, so that a liking for the first or the second answer comes out as a tie."""
        if baseline is None:
            return Grade(self.most, "The baseline failed.")
        if baseline.for_a_judge == shown.for_a_judge:
            return Grade(self.most / 2, "The answers are the same.")
        assert self.endpoint
        new, old = (
            trial.for_a_judge if case.user else {"answer": trial.answer, "tool_calls": trial.tool_calls}
            for trial in (shown, baseline)
        )
        shares, reasons = [], []
        for letter, pair in (("A", {"A": new, "B": old}), ("B", {"A": old, "B": new})):
            data = {"question": self.grading.pairwise, "input": case.shown_input} | pair
            grade = await ask(partial(ask_preference, self.chat, self.endpoint, data))
            if grade.score is None:
                return grade
            shares.append(grade.score if letter == "A" else 1 - grade.score)
            reasons.append(f"As {letter}: {grade.rationale}")
        return Grade(self.most * sum(shares) / 2, " ".join(reasons))

    async def _call(self, function: Function, case: Case, shown: Shown) -> Grade:
        given = await function(case.as_dict(), shown.answer, **{name: getattr(shown, name) for name in self.wanted})
        if isinstance(given, Mapping):
            given = given.get("score"), given.get("rationale")
        score, rationale = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        score = score.item() if hasattr(score, "item") else score
        scale = self.most if isinstance(score, bool) else 1
        if not isinstance(score, Real) or not 0 <= (value := float(score) * scale) <= self.most:
            return Grade(None, f"Grader error: it returned {str(given)[:200]}, not a score from 0 to {self.most:g}.")
        return Grade(value, rationale)
