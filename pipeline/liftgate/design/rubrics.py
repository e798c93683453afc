"""What a model is asked about a live turn. A score counts only under the rubric and the model that gave it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from liftgate.design.digests import digest
from liftgate.design.fields import Prose, Section

DEFAULT_GRADER = "judge"
DEFAULT_RUBRIC = "Does the reply give the user correct, complete and relevant help with what they asked?"


class JudgedGrader(Section):
    judge: Annotated[Prose, Field(min_length=1)]


@dataclass(frozen=True)
class Rubric:
    grader: str
    text: str
    model: str | None

    @property
    def label_digest(self) -> str:
        """The `rubric_digest` of people's labels, which stand when the model changes."""
        return digest(self.grader, self.text)

    @property
    def score_digest(self) -> str:
        """The `rubric_digest` of the model's scores."""
        return digest(self.grader, self.text, self.model)
