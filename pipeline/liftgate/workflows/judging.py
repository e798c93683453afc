"""Judging a live test: a model grades a sample of its turns, and people label a sample of those."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import dropwhile
from pathlib import Path

from liftgate.decide.wording import counted, listed
from liftgate.design.digests import digest
from liftgate.design.fields import choices, fold
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Folder, Project
from liftgate.design.rubrics import Rubric
from liftgate.errors import LiftgateError
from liftgate.evals.budget import BudgetSpent
from liftgate.evals.ledger import Ledger
from liftgate.evals.live_judge import LiveJudge
from liftgate.evals.sheets import SheetRow, item_of, read_scores, record_export, require_new, write_sheet
from liftgate.logs.archives import is_archived
from liftgate.logs.evaluations import runner_lock
from liftgate.logs.locks import waiting_lock
from liftgate.logs.values import EPOCH
from liftgate.logs.writer import to_table, write_rows
from liftgate.progress import Progress
from liftgate.stats.counts import independence
from liftgate.warehouse.transcripts import Scored, Transcripts, Turn
from liftgate.workflows.run import locked_run

COLUMNS = ("item", "input", "output", "scoring_criteria", "score", "rationale")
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
    transcripts: Transcripts
    keys: list[int]
    scores: dict[int, list[Scored]]

    def digests(self, key: int, rubric: Rubric) -> set[str | None]:
        """The rubrics under which the grader has scored a turn. None is a score from elsewhere."""
        return {one.rubric_digest for one in self.scores.get(key, ()) if one.grader == rubric.grader}

    def is_judged(self, key: int, rubric: Rubric) -> bool:
        return not self.digests(key, rubric).isdisjoint({None, rubric.score_digest})

    def is_labelled(self, key: int, rubric: Rubric) -> bool:
        return any(
            one.grader == fold(self.design.trusted_grader or "human")
            and one.label_for in (None, rubric.grader)
            and one.rubric_digest in (None, rubric.label_digest)
            for one in self.scores.get(key, ())
        )


@contextmanager
def _taking_turns(folder: Folder, progress: Progress) -> Iterator[None]:
    """Keeps other judges and `forget` out. The scores that a killed judge paid for reach the logs first."""
    with waiting_lock(runner_lock(folder), lambda: progress("Waiting for another evaluation to finish", "")):
        ledger = Ledger(folder)
        try:
            yield
        finally:
            ledger.flush()


@contextmanager
def _live_test(folder: Folder, name: str, grader: str | None, progress: Progress) -> Iterator[LiveTest]:
    with locked_run(folder, datetime.now(UTC).date(), progress) as run:
        design = run.project.design(name, OnlineDesign)
        if name in run.archived:
            raise LiftgateError(
                f"{name} is archived, so new scores would not count. Run `liftgate archive {name} --undo`."
            )
        rubrics = _chosen(name, design.rubrics(run.project.settings), grader)
        run.require_passed(run.build())
        transcripts = Transcripts(run.engine, run.plan, next(one for one in run.plan.experiments if one.name == name))
        yield LiveTest(run.project, design, rubrics, transcripts, transcripts.keys(), transcripts.scores())


def _chosen(name: str, rubrics: list[Rubric], grader: str | None) -> list[Rubric]:
    if not rubrics:
        raise LiftgateError(
            f"{name} has nothing for a judge to grade. Add a metric such as `quality: {{grader: judge, better: "
            'higher}`, or give its grader a rubric: `graders: {tone: {judge: "Is the reply polite?"}}`.'
        )
    if not (chosen := [one for one in rubrics if not grader or one.grader == fold(grader)]):
        known = [one.grader for one in rubrics]
        raise LiftgateError(f"--grader {grader}: has no rubric in {name}. {choices(grader or '', known)}")
    return chosen


def _no_transcripts(name: str) -> str:
    return (
        f"No turn of {name} has a transcript. Log them with `logger.transcript(...)`, or with `liftgate import "
        "--transcripts`. Today's turns can be judged tomorrow."
    )


def sample_size(design: OnlineDesign, today: date) -> int:
    """The share of `graded_turns` that the days so far have earned, so that all days get about one rate."""
    days = (design.end - design.start).days + 1
    return math.ceil(design.graded_turns * min(max((today - design.start).days, 1), days) / days)


def is_due(project: Project, name: str, today: date) -> bool:
    """Whether a daily job should grade this test."""
    design = project.online[name]
    has_judge = any(rubric.model for rubric in design.rubrics(project.settings))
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
    with _taking_turns(folder, progress):
        with _live_test(folder, name, grader, progress) as test:
            judge = LiveJudge(test.project, test.design, progress)
            judge.max_cost_usd = max_cost or judge.max_cost_usd
            if not test.keys:
                raise LiftgateError(_no_transcripts(name))
            keys = test.keys[: sample or sample_size(test.design, datetime.now(UTC).date())]
            turns = test.transcripts.turns(
                [key for key in keys if not all(test.is_judged(key, one) for one in test.rubrics)]
            )
        ungraded = [(turn, one) for turn in turns for one in test.rubrics if not test.is_judged(turn.key, one)]
        due = [(turn, rubric) for turn, rubric in ungraded if turn.has_text]
        judged = Judged("", list(_sample_warnings(test, len(keys), turns)))
        try:
            asyncio.run(_grade(judge, due))
        except BudgetSpent as spent:
            judged.warnings.append(f"{spent} Run it again to grade the rest.")
        except LiftgateError as failure:
            judged.failure = f"{failure}\nWhat was graded is kept. Run `liftgate judge {name}` again to go on."
    tally, wanted = judge.tally, len(keys) * len(test.rubrics)
    cost = "" if tally.cost_usd is None else f", for {tally.cost_usd:.4g} USD"
    judged.summary = (
        f"The sample is {len(keys):,} of {counted(len(test.keys), 'turn')} with a transcript. It has "
        f"{wanted - len(ungraded) + tally.runs + tally.reused:,} of {counted(wanted, 'score')} by "
        f"{listed([one.grader for one in test.rubrics])}. The judge gave {tally.runs:,} now{cost}."
    )
    for error, _ in tally.errors.most_common(1):
        failed = f"The judge gave no score {counted(tally.errors.total(), 'time')}, and is asked again next time."
        if tally.runs or judged.failure or len(ungraded) < wanted:
            judged.warnings.append(f"{failed} Most often: {error}")
        else:
            judged.failure = f"{failed} Most often: {error}"
    return judged


async def _grade(judge: LiveJudge, due: list[tuple[Turn, Rubric]]) -> None:
    try:
        await judge.grade(due)
    finally:
        await judge.chat.close()


def _sample_warnings(test: LiveTest, size: int, ungraded: list[Turn]) -> Iterator[str]:
    if expired := sum(not turn.has_text for turn in ungraded):
        yield f"The text of {counted(expired, 'turn')} in the sample is empty or has expired, so it cannot be graded."
    for rubric in test.rubrics:
        digests = [test.digests(key, rubric) for key in test.keys]
        if outdated := sum(bool(own) and own.isdisjoint({None, rubric.score_digest}) for own in digests):
            yield (
                f"{rubric.grader} scored {counted(outdated, 'turn')} under another rubric or model. "
                "Those scores do not count here."
            )
        if foreign := sum(None in own for own in digests):
            yield (
                f"{rubric.grader} has scores of {counted(foreign, 'turn')} that Liftgate did not give. They stand, and "
                "are averaged with the new ones. If their rubric differs, give this grader another name."
            )
        beyond = [place for place, own in enumerate(digests) if place >= size and rubric.score_digest in own]
        if len(beyond) > UNEVEN_SHARE * size and len(beyond) < beyond[-1] + 1 - size:
            yield (
                f"{rubric.grader} graded earlier turns at a higher rate than this sample's, so their days weigh more "
                f"in every arm. `--sample {beyond[-1] + 1}` evens that out."
            )


def _item(turn: Turn, rubric: Rubric) -> str:
    return f"{item_of(turn.invocation_id)}-{rubric.label_digest[:8]}"


def export_turns(folder: Folder, name: str, path: Path, size: int, grader: str | None, progress: Progress) -> Judged:
    """For each rubric, the first judged turns without a label, in the order of another hash."""
    require_new(path)
    with _taking_turns(folder, progress), _live_test(folder, name, grader, progress) as test:
        if not test.keys:
            raise LiftgateError(_no_transcripts(name))
        rows, said_at, expired = [], {}, set()
        for rubric in test.rubrics:
            keys = [key for key in test.keys if test.is_judged(key, rubric) and not test.is_labelled(key, rubric)]
            # Turns without text are not replaced by newer ones, which would hide that the sample is of some days only.
            for turn in test.transcripts.turns(sorted(keys, key=lambda key: digest("label", key))[:size]):
                if not turn.has_text:
                    expired.add(turn.key)
                    continue
                item = _item(turn, rubric)
                rows.append({"item": item, "input": turn.input, "output": turn.output, "scoring_criteria": rubric.text})
                said_at[item] = EPOCH + timedelta(microseconds=turn.ts_us)
        if not rows:
            raise LiftgateError(
                f"{name} has no judged turn with text and without a label. Run `liftgate judge {name}`."
            )
        record_export(folder, name, path, said_at)
        write_sheet(path, COLUMNS, rows)
    judged = Judged(f"Wrote {counted(len(rows), 'row')} to {path}. Fill in `score` from 0 to 1, then use --labels.")
    if expired:
        judged.warnings.append(
            f"{counted(len(expired), 'turn')} of the sample had to be left out, because the text is empty or has "
            "expired. Label turns before raw_text_days have passed."
        )
    return judged


def import_turn_labels(folder: Folder, name: str, path: Path, grader: str | None, progress: Progress) -> Judged:
    """Nothing is added unless every row with a score is usable."""
    scores = list(read_scores(path, 1))
    with _taking_turns(folder, progress), _live_test(folder, name, None, progress) as test:
        grader = grader or test.design.trusted_grader or "human"
        if any(fold(grader) == rubric.grader for rubric in test.rubrics):
            raise LiftgateError(f"--grader {grader}: is the judge. With --labels, it names the people. Leave it out.")
        turns = test.transcripts.turns([key for key in test.keys if key in test.scores])
        items, rows = {_item(turn, one): (turn, one) for turn in turns for one in test.rubrics}, []
        for number, item, score, rationale in scores:
            if score is None:
                continue
            if item not in items:
                raise LiftgateError(
                    f"{path}, row {number}: its `item` is of no judged turn of {name} under today's rubrics. "
                    "Remove the row. If a rubric has changed, export a new sample."
                )
            turn, rubric = items[item]
            row = {"invocation_id": turn.invocation_id, "grader": grader, "ts": datetime.now(UTC), "score": score}
            rows.append(
                row | {"rationale": rationale, "label_for": rubric.grader, "rubric_digest": rubric.label_digest}
            )
        blank = sum(_blank_rows(test, path, rubric, items, scores) for rubric in test.rubrics)
        if rows:
            write_rows(folder.own_rows("scores"), to_table("scores", rows))
    judged = Judged(f"Added {counted(len(rows), 'score')} by {grader}.")
    if blank:
        judged.warnings.append(
            f"The sheet has {counted(blank, 'row')} without a score. Label any that were skipped for being hard, "
            "because the judge errs most there."
        )
    if fold(grader) != fold(test.design.trusted_grader or ""):
        judged.warnings.append(f"They correct nothing until the design has `trusted_grader: {grader}`.")
    return judged


def _blank_rows(
    test: LiveTest, path: Path, rubric: Rubric, items: dict[str, tuple[Turn, Rubric]], sheet: list[SheetRow]
) -> int:
    """Counts one rubric's rows that still lack a label. Rows that were skipped in one arm leave no random sample."""
    rows = [(items[row.item][0].key, row.score) for row in sheet if row.item in items and items[row.item][1] == rubric]
    scored = {key for key, score in rows if score is not None}
    blank = {key for key, _ in rows if key not in scored and not test.is_labelled(key, rubric)}
    reached = dropwhile(lambda key: key not in scored, (key for key, _ in reversed(rows)))
    if skipped := blank.intersection(reached):
        kinds = {"scored": scored, "skipped": skipped}
        cells = {
            (kind, arm): n for kind, keys in kinds.items() for arm, n in test.transcripts.count_by_arm(keys).items()
        }
        if (found := independence(cells)) and found.p_value < test.design.srm_alpha:
            raise LiftgateError(
                f"{path}: {counted(len(skipped), 'row')} among the scored ones have no score, and far more of them are "
                "from one arm. The others are no random sample, so nothing was added. Score the skipped rows too."
            )
    return len(blank)
