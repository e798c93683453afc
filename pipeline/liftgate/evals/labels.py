"""A blinded sample for people to label, and their labels back."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from liftgate.design.digests import digest
from liftgate.design.offline import Case
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.evals.ledger import Row
from liftgate.ingest.cases import read_table
from liftgate.logs.writer import to_table, write_rows

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _item(trial: Row, letter: str = "t") -> str:
    """An invocation's id may name its arm. The letter keeps a spreadsheet from reading a number."""
    return f"{letter}{digest('label', trial['invocation_id'])}"


def export_sample(path: Path, trials: Sequence[tuple[Row, Case]], size: int, *, only_disagreements: bool) -> int:
    """In the order of a hash: random, and a larger sample later starts with this one."""
    answers = defaultdict(set)
    for trial, case in trials:
        answers[case.id].add(trial["output"])
    trials = [one for one in trials if len(answers[one[1].id]) > 1 or not only_disagreements]
    # A disagreement's answers stand side by side.
    order = (lambda one: (digest(one[1].id), _item(one[0]))) if only_disagreements else lambda one: ("", _item(one[0]))
    chosen = sorted(trials, key=order)[:size]
    if path.exists():
        raise LiftgateError(f"{path}: exists, and may hold labels. Name a new file.")
    # The mark makes spreadsheets read it as UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "input", "expected_output", "scoring_criteria", "output", "score", "rationale"])
        for trial, case in chosen:
            texts = case.input_text, case.expected_output, case.scoring_criteria, trial["output"]
            writer.writerow(
                [
                    _item(trial, "d" if only_disagreements else "t"),
                    *("'" + t if t and t.startswith(FORMULA_STARTS) else t for t in texts),
                    "",
                    "",
                ]
            )
    return len(chosen)


def import_labels(folder: Folder, path: Path, trials: Sequence[tuple[Row, Case]], grader: str, most: float) -> int:
    """Rows without a score are passed over. Nothing is added unless all the others are usable.

    Disagreements are no random sample, so their scores go under the grader `review`, and correct nothing.
    """
    invocations, rows = {_item(trial, letter): trial["invocation_id"] for trial, _ in trials for letter in "td"}, []
    for number, given in enumerate(read_table(path, str(path), ("item", "score")), 1):
        row = {name.strip().lower(): value for name, value in given.items()}
        if "score" not in row or (row["score"] and row.get("item") not in invocations):
            raise LiftgateError(f"{path}, row {number}: needs `score`, and the `item` of a trial that still counts.")
        if text := row["score"]:
            if not (text := text.replace(",", ".")).replace(".", "", 1).isdecimal() or float(text) > most:
                raise LiftgateError(
                    f"{path}, row {number}: has the score {row['score']}. Write one from 0 to {most:g}."
                )
            score = {"score": float(text), "rationale": row.get("rationale"), "ts": datetime.now(UTC)}
            rows.append(
                {
                    "invocation_id": invocations[row["item"] or ""],
                    "grader": "review" if (row["item"] or "")[0] == "d" else grader,
                }
                | score
            )
    if rows:
        write_rows(folder.own_rows("scores"), to_table("scores", rows))
    return len(rows)
