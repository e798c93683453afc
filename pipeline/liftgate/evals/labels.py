"""A blinded sample of a golden set's trials for people to label, and their labels back."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from liftgate.design.cases import Case
from liftgate.design.digests import digest
from liftgate.design.graders import REVIEW
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Row
from liftgate.evals.sheets import item_of, read_scores, require_new, write_sheet
from liftgate.logs.writer import to_table, write_rows

COLUMNS = ("item", "input", "expected_output", "scoring_criteria", "output", "tool_calls", "score", "rationale")


def export_sample(path: Path, trials: Sequence[tuple[Row, Case]], size: int, *, only_disagreements: bool) -> int:
    """In the order of a hash: random, and a larger sample later starts with this one."""
    answers = defaultdict(set)
    for trial, case in trials:
        answers[case.id].add((trial["output"], _actions(trial)))
    chosen = sorted(trials, key=lambda pair: item_of(pair[0]["invocation_id"]))
    if only_disagreements:
        chosen = [(trial, case) for trial, case in chosen if len(answers[case.id]) > 1]
        # A disagreement's answers stand side by side.
        chosen.sort(key=lambda pair: digest(pair[1].id))
    chosen = chosen[:size]
    require_new(path)
    rows = (
        {
            "item": item_of(trial["invocation_id"], "d" if only_disagreements else "t"),
            "input": trial["input"] if case.user else case.shown_input,
            "expected_output": case.expected_output,
            "scoring_criteria": case.scoring_criteria,
            "output": trial["output"],
            "tool_calls": _actions(trial),
        }
        for trial, case in chosen
    )
    write_sheet(path, COLUMNS, rows)
    return len(chosen)


def _actions(trial: Row) -> str:
    return ", ".join(f"{call['tool']}({call.get('arguments') or ''})" for call in trial["tool_calls"])


def import_labels(folder: Folder, path: Path, trials: Sequence[tuple[Row, Case]], grader: str, most: float) -> int:
    """Rows without a score are passed over. Nothing is added unless all the others are usable.

    Disagreements are no random sample, so their scores go under the grader `review`, and correct nothing.
    """
    ids = [trial["invocation_id"] for trial, _ in trials]
    invocations, rows = {item_of(id_, letter): id_ for id_ in ids for letter in "td"}, []
    for number, item, score, rationale in read_scores(path, most):
        if score is None:
            continue
        if item not in invocations:
            raise LiftgateError(f"{path}, row {number}: needs `score`, and the `item` of a trial that still counts.")
        row = {"invocation_id": invocations[item], "grader": REVIEW if item[0] == "d" else grader}
        rows.append(row | {"score": score, "rationale": rationale, "ts": datetime.now(UTC)})
    if rows:
        write_rows(folder.own_rows("scores"), to_table("scores", rows))
    return len(rows)
