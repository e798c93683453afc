"""Judging a live test: a model grades a sample of its turns or sessions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import partial
from operator import itemgetter

from liftgate.decide.wording import counted, listed
from liftgate.design.fields import choices, fold
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Folder, Project
from liftgate.design.rubrics import Graded, Rubric
from liftgate.errors import LiftgateError
from liftgate.evals.budget import BudgetSpent
from liftgate.evals.ledger import Ledger
from liftgate.evals.live_judge import LiveJudge
from liftgate.evals.session import complete
from liftgate.logs.archives import is_archived
from liftgate.logs.evaluations import runner_lock
from liftgate.logs.locks import waiting_lock
from liftgate.progress import Progress
from liftgate.warehouse.transcripts import Scored, SessionTranscripts, Transcripts, Turn
from liftgate.workflows.questions import asking

TRANSCRIPTS: dict[Graded, type[Transcripts]] = {"turn": Transcripts, "session": SessionTranscripts}
# A daily sample's edge moves a little with the traffic, which is no cause for a warning.
UNEVEN_SHARE = 0.1
# A finished test is judged for a few more days, for the sake of late logs.
LATE_DAYS = timedelta(3)


@dataclass
class Judged:
    summary: str
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None
    """Why grading stopped early. What was graded until then is kept."""


@dataclass(frozen=True)
class LiveTest:
    project: Project
    design: OnlineDesign
    rubrics: list[Rubric]
    transcripts: dict[Graded, Transcripts]
    keys: dict[Graded, list[int]]
    scores: dict[int, list[Scored]]
    today: date
    """For production, the day after the last that its logs have."""

    def read(self, wanted: Sequence[tuple[int, Rubric]]) -> list[tuple[Turn, Rubric]]:
        """Give each key the text that its rubric is about."""
        texts = {
            (of, turn.key): turn
            for of, transcripts in self.transcripts.items()
            for turn in transcripts.turns(list({key for key, rubric in wanted if rubric.of == of}))
        }
        return [(texts[rubric.of, key], rubric) for key, rubric in wanted]

    def digests(self, key: int, rubric: Rubric) -> set[str | None]:
        """The rubrics under which the grader has scored a turn. None is a score from elsewhere."""
        return {score.rubric_digest for score in self.scores.get(key, ()) if score.grader == rubric.grader}

    def is_judged(self, key: int, rubric: Rubric) -> bool:
        return not self.digests(key, rubric).isdisjoint({None, rubric.score_digest})

    def is_labelled(self, key: int, rubric: Rubric) -> bool:
        return any(
            score.grader == fold(self.design.trusted_grader or "human")
            and score.label_for in (None, rubric.grader)
            and score.rubric_digest in (None, rubric.label_digest)
            for score in self.scores.get(key, ())
        )


@contextmanager
def taking_turns(folder: Folder, progress: Progress) -> Iterator[None]:
    """Keeps other judges and `forget` out. The scores that a killed judge paid for reach the logs first."""
    with waiting_lock(runner_lock(folder), progress, "evaluation"):
        ledger = Ledger(folder)
        try:
            yield
        finally:
            ledger.flush()


@contextmanager
def live_test(folder: Folder, name: str, grader: str | None, progress: Progress) -> Iterator[LiveTest]:
    with asking(folder, name, progress, datetime.now(UTC).date()) as asked:
        project, design, traffic = asked.run.project, asked.experiment.design, asked.graded
        rubrics = _chosen(name, design.rubrics(project.settings), grader)
        transcripts = {of: TRANSCRIPTS[of](traffic) for of in sorted({rubric.of for rubric in rubrics}, reverse=True)}
        keys = {of: texts.keys() for of, texts in transcripts.items()}
        today = asked.experiment.days[-1] + timedelta(1) if project.is_production(name) else datetime.now(UTC).date()
        yield LiveTest(project, design, rubrics, transcripts, keys, Transcripts(traffic).scores(), today)


def _chosen(name: str, rubrics: list[Rubric], grader: str | None) -> list[Rubric]:
    if not rubrics:
        raise LiftgateError(
            f"{name} has nothing for a judge to grade. Add a metric such as `quality: {{grader: judge, better: "
            'higher}`, or give its grader a rubric: `graders: {tone: {judge: "Is the reply polite?"}}`.'
        )
    if not (chosen := [rubric for rubric in rubrics if not grader or rubric.grader == fold(grader)]):
        known = [rubric.grader for rubric in rubrics]
        raise LiftgateError(f"--grader {grader}: has no rubric in {name}. {choices(grader or '', known)}")
    return chosen


def no_transcripts(name: str) -> str:
    return (
        f"No turn of {name} has a transcript. Log them with `logger.transcript(...)`, or with `liftgate import "
        "--transcripts`. Today's turns can be judged tomorrow, and a session once its window has closed."
    )


def sample_size(design: OnlineDesign, today: date) -> int:
    """The share of `graded_turns` that the days so far have earned, so that all days get about one rate."""
    days = (design.end - design.start).days + 1
    return math.ceil(design.graded_turns * min(max((today - design.start).days, 1), days) / days)


def is_due(project: Project, name: str, today: date) -> bool:
    """Whether a daily job should grade this test."""
    design = project.traffic(name)
    has_judge = any(rubric.model for rubric in design.rubrics(project.settings))
    if project.is_production(name):
        # It never ends, so nobody pays for it every day without having asked.
        return has_judge and bool(project.settings.production.graded_turns_a_day)
    is_running = design.start < today <= design.last_row(date.max) + LATE_DAYS
    return has_judge and is_running and not is_archived(project.folder, name)


def grade_turns(
    folder: Folder,
    name: str,
    progress: Progress,
    *,
    grader: str | None = None,
    sample: int | None = None,
    max_cost: float | None = None,
) -> Judged:
    """Grades the first turns in the order of a hash, which knows neither arms nor days."""
    with taking_turns(folder, progress):
        with live_test(folder, name, grader, progress) as test:
            judge = LiveJudge(test.project, test.design, progress, max_cost)
            if not any(test.keys.values()):
                raise LiftgateError(no_transcripts(name))
            size = sample or sample_size(test.design, test.today)
            sampled = [(key, rubric) for rubric in test.rubrics for key in test.keys[rubric.of][:size]]
            ungraded = test.read(sorted((pair for pair in sampled if not test.is_judged(*pair)), key=itemgetter(0)))
        due = [(turn, rubric) for turn, rubric in ungraded if turn.has_text]
        judged = Judged("", list(_sample_warnings(test, size, {turn for turn, _ in ungraded})))
        try:
            complete(judge, partial(judge.grade, due))
        except BudgetSpent as spent:
            judged.warnings.append(f"{spent} Run it again to grade the rest.")
        except LiftgateError as failure:
            judged.failure = f"{failure}\nWhat was graded is kept. Run `liftgate judge {name}` again to go on."
    tally, wanted = judge.tally, len(sampled)
    sizes = listed(f"{len(keys[:size]):,} of {counted(len(keys), of)}" for of, keys in test.keys.items())
    judged.summary = (
        f"The sample is {sizes} with a transcript. It has "
        f"{wanted - len(ungraded) + tally.runs + tally.reused:,} of {counted(wanted, 'score')} by "
        f"{listed(rubric.grader for rubric in test.rubrics)}. The judge gave {tally.runs:,} now{tally.cost_clause}."
    )
    for error, _ in tally.errors.most_common(1):
        failed = f"The judge gave no score {counted(tally.errors.total(), 'time')}, and is asked again next time."
        if tally.runs or judged.failure or len(ungraded) < wanted:
            judged.warnings.append(f"{failed} Most often: {error}")
        else:
            judged.failure = f"{failed} Most often: {error}"
    return judged


def _sample_warnings(test: LiveTest, size: int, ungraded: set[Turn]) -> Iterator[str]:
    if expired := sum(not turn.has_text for turn in ungraded):
        yield f"The text of {counted(expired, 'turn')} in the sample is empty or has expired, so it cannot be graded."
    for rubric in test.rubrics:
        digests = [test.digests(key, rubric) for key in test.keys[rubric.of]]
        if outdated := sum(bool(found) and found.isdisjoint({None, rubric.score_digest}) for found in digests):
            yield (
                f"{rubric.grader} scored {counted(outdated, rubric.of)} under another rubric or model. "
                "Those scores do not count here."
            )
        if foreign := sum(None in found for found in digests):
            yield (
                f"{rubric.grader} has scores of {counted(foreign, rubric.of)} that Liftgate did not give. They stand, "
                "and are averaged with the new ones. If their rubric differs, give this grader another name."
            )
        beyond = [place for place, found in enumerate(digests) if place >= size and rubric.score_digest in found]
        if len(beyond) > UNEVEN_SHARE * size and len(beyond) < beyond[-1] + 1 - size:
            yield (
                f"{rubric.grader} graded earlier turns at a higher rate than this sample's, so their days weigh more "
                f"in every arm. `--sample {beyond[-1] + 1}` evens that out."
            )
