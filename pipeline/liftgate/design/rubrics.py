"""What a model is asked about a live turn or session. A score counts only under its own rubric and model."""

from dataclasses import dataclass
from typing import Literal

from liftgate.design.digests import digest
from liftgate.design.fields import FilledProse, Section

DEFAULT_GRADER = "judge"
DEFAULT_RUBRIC = "Does the reply give the user correct, complete and relevant help with what they asked?"

Graded = Literal["turn", "session"]


class JudgedGrader(Section):
    judge: FilledProse
    of: Graded = "turn"


@dataclass(frozen=True)
class Rubric:
    grader: str
    text: str
    model: str | None
    of: Graded = "turn"

    @property
    def question(self) -> str:
        """The same words ask another question of a whole session."""
        return self.text if self.of == "turn" else f"Of the whole session: {self.text}"

    @property
    def label_digest(self) -> str:
        """The `rubric_digest` of people's labels, which stand when the model changes."""
        return digest(self.grader, self.question)

    @property
    def score_digest(self) -> str:
        """The `rubric_digest` of the model's scores."""
        return digest(self.grader, self.question, self.model)
