"""How a candidate differs from its baseline on each case, and the pair of trials that shows it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

from liftgate.decide.golden_sets.evidence import CaseSums, GraderSums, ShownTrial
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.design.calendar import day_of
from liftgate.design.cases import Case
from liftgate.design.fields import fold
from liftgate.tables.case_comparisons import CaseComparison
from liftgate.tables.golden_sets import Dated

FIRST, LAST = ("regression", "failing", "empty"), ("unscored", "wording", "same", "passing", "unpaired")
KINDS = {
    "offline": (*FIRST, "improvement", "effects", "tools", *LAST),
    "shadow": (*FIRST, "effects", "tools", "improvement", *LAST),
}
"""In the order in which they are shown."""
PLAIN, FAILURES, CONTRACTS = "score", "failures", "contracts"
TIE = 0.5
EFFECTS = ("effects", "escalations", "policy_violations", "unsupported")


def case_comparisons(
    key: Dated, golden_set: GoldenSetValues, listed: Mapping[str, Case], text_from: date
) -> Iterator[CaseComparison]:
    comparer, design = _Comparer(key, golden_set, text_from), golden_set.design
    for arm in design.treatments:
        ranked = sorted((comparer.compare(arm, id_) for id_ in golden_set.own(arm)), key=lambda pair: pair[0])
        for _, row in ranked:
            if case := listed.get(row.case_id):
                expected = row.expected_output or case.expected_output
                row = replace(row, input=row.input or case.shown_input, expected_output=expected)
            yield row


class _Comparer:
    def __init__(self, key: Dated, golden_set: GoldenSetValues, text_from: date) -> None:
        self.key, self.design, self.evidence, self.text_from = key, golden_set.design, golden_set.evidence, text_from
        self.plain = fold(self.design.grader or PLAIN)
        self.pairwise = {fold(name) for name, grading in self.design.graders.items() if grading.pairwise}
        plain = [self.plain] if self.design.scores_decide else []
        self.deciding = {FAILURES, CONTRACTS, *plain, *map(fold, self.design.deciding_graders)}
        self.shown: dict[tuple[int, str], list[ShownTrial]] = defaultdict(list)
        for trial in self.evidence.shown:
            self.shown[trial.arm_index, trial.case_id].append(trial)

    def compare(self, arm: str, id_: str) -> tuple[tuple[object, ...], CaseComparison]:
        """Also returns its place."""
        index = self.design.logged_arms.index(arm)
        now, before = self.evidence.arms[index][id_], self.evidence.arms[0].get(id_) if index else None
        gaps = self._gaps(before, now) if before else {}
        losses = sorted((name for name, gap in gaps.items() if gap < 0), key=gaps.__getitem__)
        moved = losses or sorted(gaps, key=gaps.__getitem__, reverse=True)
        is_gain, lead = bool(gaps) and not losses, moved[0] if moved else self.plain
        ours = self._extreme(index, id_, moved, is_best=is_gain)
        theirs = self._extreme(0, id_, moved, is_best=bool(losses)) if before else None
        if not before:
            kind = "unpaired" if index else "failing" if now.passes < now.scored or now.hard_violations else "passing"
        elif not losses and before.has_answer and now.is_empty:
            kind = "empty"
        elif losses or (is_gain and self.design.kind == "offline"):
            kind = "regression" if losses else "improvement"
        else:
            kind = _difference(before, now, theirs, ours, is_gain=is_gain)
        dimensions = {name: self.evidence.fields.get(name, {}).get(id_) for name in self.design.dimensions}
        asked = (ours or now) if self._is_kept(ours, now) else None
        row = CaseComparison(
            *(self.key.experiment, self.key.as_of, arm, id_, kind, json.dumps(moved), json.dumps(dimensions)),
            input=asked.input if asked else None,
            expected_output=asked.expected_output if asked else None,
            control_trial=self._described(theirs, before) if before else None,
            treatment_trial=self._described(ours, now),
            is_whole=ours is not None,
        )
        is_optional = id_ not in self.evidence.must_pass
        gravity = is_optional, FAILURES not in losses, self.deciding.isdisjoint(losses), -abs(gaps.get(lead, 0))
        return (KINDS[self.design.kind].index(kind), *gravity, id_), row

    def _gaps(self, before: CaseSums, now: CaseSums) -> dict[str, float]:
        """The candidate's mean less the baseline's, by each grader on which they differ. Higher is better."""
        theirs, ours = self._means(before), self._means(now)
        theirs |= dict.fromkeys(self.pairwise, TIE)
        gaps = {name: round(ours[name] - theirs[name], 9) for name in ours if name in theirs}
        # A case can pass less often at a higher mean.
        was, is_now = self._pass_shares(before), self._pass_shares(now)
        for name in was.keys() & is_now.keys() - self.pairwise:
            if (gap := round(is_now[name] - was[name], 9)) < 0 <= gaps[name] or not gaps[name]:
                gaps[name] = gap
        return {name: gap for name, gap in gaps.items() if gap}

    def _pass_shares(self, sums: CaseSums) -> dict[str, float]:
        return {name: graded.passes / graded.scored for name, graded in self._graded(sums).items()}

    def _graded(self, sums: CaseSums) -> dict[str, CaseSums | GraderSums]:
        graded = {name: grades for name, grades in sums.graders.items() if grades.scored}
        return {**graded, self.plain: sums} if sums.scored else {**graded}

    def _means(self, sums: CaseSums) -> dict[str, float]:
        means = {name: graded.score / graded.scored for name, graded in self._graded(sums).items()}
        violations = sums.hard_violations + sums.soft_violations
        return means | {FAILURES: -sums.errors / sums.trials, CONTRACTS: -violations / sums.trials}

    def _extreme(self, arm_index: int, id_: str, graders: list[str], *, is_best: bool) -> ShownTrial | None:
        def merit(trial: ShownTrial) -> float:
            scores = dict(zip(trial.graders or (), trial.scores or (), strict=True))
            scores[CONTRACTS] = float(not trial.broken_contracts)
            leading = [scores.get(name, trial.score) for name in graders or [self.plain]]
            return sum(TIE if score is None else score for score in leading) if trial.is_ok else -1

        return (max if is_best else min)(self.shown.get((arm_index, id_), ()), key=merit, default=None)

    def _is_kept(self, trial: ShownTrial | None, sums: CaseSums) -> bool:
        return day_of(trial.ts_us if trial else sums.shown_us) >= self.text_from

    def _described(self, trial: ShownTrial | None, sums: CaseSums) -> str:
        is_kept, text = self._is_kept(trial, sums), trial or sums
        means = {name: graded.score / graded.scored for name, graded in self._graded(sums).items()}
        grades = {self.plain: (trial.score if trial else means.pop(self.plain, None), text.rationale)}
        if not trial:
            grades |= {name: (mean, None) for name, mean in means.items()}
        elif trial.graders:
            grades |= zip(trial.graders, zip(trial.scores or (), trial.rationales or (), strict=True), strict=True)
        described = {
            "passes": sums.passes,
            "scored": sums.scored,
            "is_ok": trial.is_ok if trial else sums.errors < sums.trials,
            "output": text.output if is_kept else None,
            "tools": list(zip(trial.tools or (), trial.tools_ok or (), strict=True)) if trial else [],
            "arguments": [arguments if is_kept else None for *_, arguments in trial.actions()] if trial else [],
            "results": [result if is_kept else None for result in trial.tool_results or ()] if trial else [],
            "contracts": [list(self.design.contracts)[at] for at in trial.broken_contracts or ()] if trial else [],
            "grades": [
                {"grader": name, "score": score, "rationale": rationale if is_kept else None}
                for name, (score, rationale) in grades.items()
                if score is not None or rationale
            ],
        }
        return json.dumps(described, ensure_ascii=False)


def _difference(
    before: CaseSums, now: CaseSums, theirs: ShownTrial | None, ours: ShownTrial | None, *, is_gain: bool
) -> str:
    """What was done matters more than what was said."""
    if any(getattr(before, name) * now.trials != getattr(now, name) * before.trials for name in EFFECTS):
        return "effects"
    if theirs and ours and theirs.actions("write") != ours.actions("write"):
        return "effects"
    has_other_tools = theirs and ours and theirs.actions() != ours.actions()
    if has_other_tools or before.tool_calls * now.trials != now.tool_calls * before.trials:
        return "tools"
    if is_gain:
        return "improvement"
    if before.scored > before.errors and not now.scored:
        return "unscored"
    return "same" if (theirs or before).output == (ours or now).output else "wording"
