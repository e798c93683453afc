"""The trials on record that a run can count."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from liftgate.design.cases import Case
from liftgate.design.variants import Variant
from liftgate.evals.arms import Version, version_of
from liftgate.evals.ledger import Row
from liftgate.evals.runner import Runner

Trials = dict[str, dict[str, list[Row]]]
"""By arm and case."""


class StoredTrials:
    """As one experiment sees them. With `series`, only the trials of that sequential run are its own."""

    def __init__(
        self,
        runner: Runner,
        experiment: str,
        variants: Sequence[Variant],
        cases: Sequence[Case],
        series: str | None = None,
    ) -> None:
        self.runner, self.experiment, self.series = runner, experiment, series
        self.cases = {case.id: case for case in cases}
        self.digests = {case.id: runner.case_digest(case) for case in cases}
        self.versions = {variant.name: runner.arms.version(variant) for variant in variants}
        # No trial may serve two arms, or an arm would be compared with itself.
        self._arm_of = {trial["invocation_id"]: trial["arm"] for trial in runner.ledger.of(experiment)}
        self._spare: dict[tuple[Version, str], list[Row]] = defaultdict(list)
        for trial in runner.ledger.trials.values():
            # A pilot's trials set the budget, and a recheck's followed a failure, so neither is a fair sample.
            is_pilot = any(name.endswith("/pilot") for name in (trial["experiment"], experiment))
            if not (is_pilot or trial.get("recheck") or trial.get("reused_from")):
                self._spare[version_of(trial), trial["case_digest"]].append(trial)

    def own(self, *, rechecks: bool = False) -> Trials:
        found: Trials = {arm: defaultdict(list) for arm in self.versions}
        seen = set()
        for trial in self.runner.ledger.of(self.experiment):
            arm, case_id = trial["arm"], trial["case_id"]
            current = self.versions.get(arm), self.digests.get(case_id)
            is_current = (version_of(trial), trial["case_digest"]) == current
            is_wanted = bool(trial.get("recheck")) == rechecks and self.series in (None, trial.get("draw_series"))
            if is_current and is_wanted and trial["invocation_id"] not in seen:
                seen.add(trial["invocation_id"])
                found[arm][case_id].append(trial)
        return found

    def copies(self, arm: str, case: Case, most: int, have: Sequence[Row] = (), **columns: Any) -> list[Row]:
        """Of recent trials of the same version and case, whatever they scored. Pass them to `take`."""
        counted, found = {trial["invocation_id"] for trial in have}, list[Row]()
        for trial in self._spare[self.versions[arm], self.digests[case.id]]:
            # A candidate's own trials never lapse, or waiting would give it a second chance.
            lasts = trial["experiment"] == self.experiment and arm in self.runner.design.treatments
            is_recent = lasts or trial["ts"] >= self.runner.reusable_from
            if (
                len(found) < most
                and is_recent
                and trial["invocation_id"] not in counted
                and self._arm_of.setdefault(trial["invocation_id"], arm) == arm
            ):
                place = {"experiment": self.experiment, "arm": arm, "ts": datetime.now(UTC)}
                unplaced = dict.fromkeys(("draw", "draw_series", "draw_prior"))
                found.append(trial | unplaced | place | columns | {"reused_from": trial["experiment"]})
        return found

    def take(self, copies: list[Row]) -> None:
        if copies:
            self.runner.ledger.add(trials=copies)
        self.runner.tally.reused += len(copies)

    async def grade(self, ids: Collection[str] | None = None) -> Trials:
        """Gives the trials of these cases, or of all, the scores that they lack. Returns every trial."""
        arms, design = self.own(), self.runner.design

        def with_cases(by_case: dict[str, list[Row]]) -> list[tuple[Row, Case]]:
            wanted = (id_ for id_ in by_case if ids is None or id_ in ids)
            return [(trial, self.cases[id_]) for id_ in wanted for trial in by_case[id_]]

        with_rechecks = *arms.values(), *self.own(rechecks=True).values()
        await self.runner.grade(pair for by_case in with_rechecks for pair in with_cases(by_case))
        if list(arms) == design.logged_arms:
            await self.runner.grade_pairs(arms[design.control], with_cases(arms[design.logged_arms[-1]]))
        return arms
