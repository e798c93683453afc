"""The case browser of a golden set or a shadow."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from liftgate.decide.actions import shown_call
from liftgate.decide.golden_sets.case_comparisons import CONTRACTS
from liftgate.decide.wording import counted, listed, number
from liftgate.design.cases import labels_of
from liftgate.report.differences import Pieces, marked, marked_calls
from liftgate.report.filters import Facets, Filter, filters
from liftgate.tables.case_comparisons import CaseComparison
from liftgate.warehouse.publishing.reader import ExperimentTables

KINDS = {
    "regression": ("Regression", "fail"),
    "failing": ("Fails", "fail"),
    "empty": ("No answer", "fail"),
    "improvement": ("Improvement", "pass"),
    "effects": ("Other effects", "warn"),
    "tools": ("Other tools", "warn"),
    "unscored": ("No score", "warn"),
    "wording": ("Other wording", "inconclusive"),
    "same": ("Same answer", "inconclusive"),
    "passing": ("Passes", "pass"),
    "unpaired": ("No baseline", "inconclusive"),
}
"""Each one's title and tone."""
OPEN_CASES = 3


@dataclass(frozen=True)
class Side:
    arm: str
    passes: str
    output: Pieces
    has_failed: bool
    tools: list[tuple[str, bool, str | None]]
    """Each call, whether the other side lacks it in that place, and its result."""
    grades: list[tuple[str, str]]
    contracts: list[str]
    """Those that it breaks."""
    silence: str
    """What to say if there is no output."""


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    title: str
    tone: str
    aside: str
    facets: Facets
    input: str | None
    expected_output: str | None
    sides: list[Side]
    is_open: bool

    @property
    def is_serious(self) -> bool:
        return self.tone == "fail" or self.kind == "effects"


@dataclass(frozen=True)
class Browser:
    summaries: list[str]
    filters: list[Filter]
    cases: list[Case]


def browser(tables: ExperimentTables) -> Browser | None:
    if not (rows := tables.all(CaseComparison)):
        return None
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.arm][row.kind] += 1
    noun = "request" if tables.experiment.kind == "shadow" else "case"
    summaries = [_summary(arm, kinds, noun) for arm, kinds in counts.items()]
    # Each candidate's rows are in order. Regressions come first across candidates too.
    shown = sorted(
        (row for row in rows if row.is_whole or row.kind == "regression"), key=lambda row: row.kind != "regression"
    )
    if left_out := len(rows) - len(shown):
        summaries.append(f"This page has every regression. It leaves out {counted(left_out, f'other {noun}')}.")
    cases = [_case(tables, row, is_open=at < OPEN_CASES, names_arm=len(counts) > 1) for at, row in enumerate(shown)]
    return Browser(summaries, filters([case.facets for case in cases]), cases)


def _summary(arm: str, counts: Counter[str], noun: str) -> str:
    total = counted(counts.total(), noun)
    if counts.keys() <= {"failing", "passing"}:
        return f"{arm} fails {counts['failing']:,} of {total} in at least one trial."
    worse, better = (counted(counts[kind], kind) for kind in ("regression", "improvement"))
    found = f"{arm} has {worse} and {better} in {total}."
    if counts["empty"]:
        found += f" It has no answer in {counts['empty']:,}."
    others = [f"{kind} in {counts[kind]:,}" for kind in ("effects", "tools") if counts[kind]]
    return f"{found} It also has other {listed(others)}." if others else found


def _case(tables: ExperimentTables, row: CaseComparison, *, is_open: bool, names_arm: bool) -> Case:
    graders, dimensions = json.loads(row.graders), json.loads(row.dimensions)
    title, tone = KINDS[row.kind]
    facets = [("Difference", title), *(("Grader", name) for name in graders), ("Candidate", row.arm)]
    facets += dict.fromkeys((name, label) for name, value in dimensions.items() for label in labels_of(value))
    given = ((tables.experiment.control or "", row.control_trial), (row.arm, row.treatment_trial))
    trials = [(arm, json.loads(text)) for arm, text in given if text]
    outputs = [trial["output"] or "" for _, trial in trials]
    pieces = marked(*outputs) if len(outputs) == 2 else [[(output, False)] for output in outputs]
    sides = [
        _side(arm, trial, text_pieces, other)
        for (arm, trial), text_pieces, (_, other) in zip(trials, pieces, trials[::-1], strict=True)
    ]
    broken = [f"the contract {name}" for name in sides[-1].contracts] if sides and row.kind == "regression" else []
    causes = [name for grader in graders for name in (broken if grader == CONTRACTS and broken else [grader])]
    parts = [row.arm if names_arm else "", f"by {listed(causes)}" if causes else "", *dimensions.values()]
    aside = " · ".join(filter(None, parts))
    return Case(row.case_id, row.kind, title, tone, aside, facets, row.input, row.expected_output, sides, is_open)


def _side(arm: str, trial: dict[str, Any], output: Pieces, other: dict[str, Any]) -> Side:
    results = trial.get("results") or [None] * len(trial["tools"])
    tools = [
        (*call, result) for call, result in zip(marked_calls(calls_of(trial), calls_of(other)), results, strict=True)
    ]
    grades = [
        (f"{one['grader']}: {'no score' if one['score'] is None else number(one['score'])}", one["rationale"] or "")
        for one in trial["grades"]
    ]
    passes = f"{trial['passes']:,} of {counted(trial['scored'], 'trial')} passed" if trial["scored"] else ""
    is_empty = trial["output"] is not None or other["output"] or not trial["is_ok"]
    silence = "The answer was empty." if is_empty else "The logs have no text of this answer."
    shown = [piece for piece in output if piece[0].strip() or len(output) > 1]
    return Side(arm, passes, shown, not trial["is_ok"], tools, grades, trial.get("contracts", []), silence)


def calls_of(trial: dict[str, Any]) -> list[str]:
    """Return the calls of a trial of `case_comparisons` as they read. An archive of format 2 has no arguments."""
    return [
        shown_call(name, arguments) + ("" if is_ok else " (failed)")
        for (name, is_ok), arguments in zip_longest(trial["tools"], trial.get("arguments", ()))
    ]
