"""People label a random sample of what the judge of a live test has graded, without seeing the arm or the score."""

from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from pathlib import Path
from typing import Any

from liftgate.decide.wording import counted
from liftgate.design.digests import digest
from liftgate.design.fields import fold
from liftgate.design.project import Folder
from liftgate.design.rubrics import Rubric
from liftgate.errors import LiftgateError
from liftgate.evals.sheets import SheetRow, item_of, read_scores, record_export, require_new, write_sheet
from liftgate.logs.values import EPOCH
from liftgate.logs.writer import to_table, write_rows
from liftgate.progress import Progress
from liftgate.stats.counts import independence
from liftgate.warehouse.transcripts import Turn
from liftgate.workflows.judging import Judged, LiveTest, live_test, no_transcripts, taking_turns

COLUMNS = ("item", "input", "output", "scoring_criteria", "score", "rationale")


def item_name(turn: Turn, rubric: Rubric) -> str:
    return f"{item_of(turn.invocation_id)}-{rubric.label_digest[:8]}"


def unlabelled(test: LiveTest, size: int) -> list[tuple[Turn, Rubric]]:
    """Return for each rubric the first judged turns without a label, in the order of another hash than the judge's.

    Turns without text are not replaced by newer ones, which would hide that the sample is of some days only.
    """
    wanted = []
    for rubric in test.rubrics:
        judged = (key for key in test.keys[rubric.of] if test.is_judged(key, rubric))
        keys = [key for key in judged if not test.is_labelled(key, rubric)]
        wanted += [(key, rubric) for key in sorted(keys, key=lambda key: digest("label", key))[:size]]
    return test.read(wanted)


def label_row(invocation_id: str, rubric: Rubric, grader: str, score: float, rationale: str | None) -> dict[str, Any]:
    row = {"invocation_id": invocation_id, "grader": grader, "ts": datetime.now(UTC), "score": score}
    return row | {"rationale": rationale, "label_for": rubric.grader, "rubric_digest": rubric.label_digest}


def export_turns(folder: Folder, name: str, path: Path, size: int, grader: str | None, progress: Progress) -> Judged:
    require_new(path)
    with taking_turns(folder, progress), live_test(folder, name, grader, progress) as test:
        if not any(test.keys.values()):
            raise LiftgateError(no_transcripts(name))
        rows, said_at, expired = [], {}, set()
        for turn, rubric in unlabelled(test, size):
            if not turn.has_text:
                expired.add(turn.key)
                continue
            item = item_name(turn, rubric)
            rows.append({"item": item, "input": turn.input, "output": turn.output, "scoring_criteria": rubric.question})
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
    with taking_turns(folder, progress), live_test(folder, name, None, progress) as test:
        grader = grader or test.design.trusted_grader or "human"
        if any(fold(grader) == rubric.grader for rubric in test.rubrics):
            raise LiftgateError(f"--grader {grader}: is the judge. With --labels, it names the people. Leave it out.")
        scored = [(key, rubric) for rubric in test.rubrics for key in test.keys[rubric.of] if key in test.scores]
        items, rows = {item_name(*pair): pair for pair in test.read(scored)}, []
        for number, item, score, rationale in scores:
            if score is None:
                continue
            if item not in items:
                raise LiftgateError(
                    f"{path}, row {number}: its `item` is of no judged turn of {name} under today's rubrics. "
                    "Remove the row. If a rubric has changed, export a new sample."
                )
            turn, rubric = items[item]
            rows.append(label_row(turn.invocation_id, rubric, grader, score, rationale))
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
        kinds, count_by_arm = {"scored": scored, "skipped": skipped}, test.transcripts[rubric.of].count_by_arm
        cells = {(kind, arm): n for kind, keys in kinds.items() for arm, n in count_by_arm(keys).items()}
        if (found := independence(cells)) and found.p_value < test.design.srm_alpha:
            raise LiftgateError(
                f"{path}: {counted(len(skipped), 'row')} among the scored ones have no score, and far more of them are "
                "from one arm. The others are no random sample, so nothing was added. Score the skipped rows too."
            )
    return len(blank)
