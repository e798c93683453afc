"""Drawing cases at random, each once, until the answer is known."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from liftgate.decide.golden_sets.draws import replay
from liftgate.decide.golden_sets.evidence import Cases, GoldenSetEvidence
from liftgate.design.cases import Case
from liftgate.design.contracts import SOFT_VIOLATIONS
from liftgate.design.digests import digest
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.variants import Variant
from liftgate.evals.arms import version_of
from liftgate.evals.outlook import next_attempt
from liftgate.evals.runner import Job, Runner
from liftgate.evals.stored_trials import StoredTrials
from liftgate.evals.trial_sums import case_sums
from liftgate.ingest.case_facts import CaseFacts

FEWEST_REPEATS = 10
MOST_STORED = 20


class SequentialRun:
    """Each case meets its stored trials once, so their noise is a part of the differences that the test sees."""

    def __init__(self, runner: Runner, variants: Sequence[Variant], cases: Sequence[Case], facts: CaseFacts) -> None:
        self.runner, self.design, self.variants, self.facts = runner, runner.design, variants, facts
        versions = [(variant.name, runner.arms.version(variant)) for variant in variants]
        families: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            families[facts.families[case.id]].append(case)
        # Each candidate has an order of its own, which a new case leaves as it is.
        order = sorted(families, key=lambda name: digest(versions, runner.epoch, name))
        self.units = [families[name] for name in order]
        setup = digest(versions, [[runner.case_digest(case) for case in unit] for unit in self.units])
        logged = runner.ledger.of(self.design.logged_as)
        self.columns: dict[str, Any]
        # The pipeline reads the newest series. Any other is taken up again as a new one, from its stored trials.
        if logged and (logged[-1].get("draw_series") or "").startswith(setup):
            self.columns = {name: logged[-1][name] for name in ("draw_series", "draw_prior")}
        else:
            prior = pair_variance(runner, variants[0], cases)
            self.columns = {"draw_series": f"{setup}-{len(logged)}", "draw_prior": prior}
        self.attempt = next_attempt(runner, variants)
        self.stored = StoredTrials(runner, self.design.logged_as, variants, cases, self.columns["draw_series"])

    async def run(self, trials: int) -> int:
        """Returns how many trials count. If the draws settle nothing, every case gets `trials` of them."""
        unsettled = await self._draw()
        await self._fill(self._with_baseline(unsettled), ((None, case) for case in self.stored.cases.values()), trials)
        await self._fill(self.variants, ((None, self.stored.cases[id_]) for id_ in sorted(self.facts.must_pass)), 1)
        return sum(len(rows) for by_case in self.stored.own().values() for rows in by_case.values())

    async def _draw(self) -> Collection[str]:
        """Returns the arms that are still open when the cases run out."""
        design, sums = self.design, [Cases() for _ in self.variants]
        last, batch = 0, math.ceil(design.concurrency / len(self.variants))
        # Contracts are checked in the warehouse, so the runner cannot know when such a criterion is settled.
        can_stop = design.role(SOFT_VIOLATIONS) == "secondary"
        tested = dict.fromkeys(design.treatments, 0)
        await self.stored.grade()
        while True:
            for cases, by_case in zip(sums, self.stored.own().values(), strict=True):
                for id_, rows in by_case.items():
                    if id_ not in cases and (drawn := [trial for trial in rows if trial.get("draw")]):
                        cases[id_] = case_sums(self.runner, drawn)
            evidence = GoldenSetEvidence(
                sums, frozenset(LOG_COLUMNS), draws=sums, families=self.facts.families, attempt=self.attempt
            )
            replays = {arm: replay(design, evidence, arm, after) for arm, after in tested.items()}
            tested = {
                arm: values.last for arm, (values, is_settled) in replays.items() if not (is_settled and can_stop)
            }
            if not tested or last >= len(self.units):
                return tested
            numbers = range(last + 1, min(max(last, min(tested.values())) + batch, len(self.units)) + 1)
            await self._fill(self._with_baseline(tested), ((n, case) for n in numbers for case in self.units[n - 1]), 1)
            last = numbers[-1]

    def _with_baseline(self, arms: Collection[str]) -> list[Variant]:
        return [variant for variant in self.variants if arms and variant.name in (self.design.control, *arms)]

    async def _fill(self, variants: Sequence[Variant], cases: Iterable[tuple[int | None, Case]], least: int) -> None:
        """`cases` come with the numbers of their draws."""
        done, copies, jobs = self.stored.own(), [], []
        # Latency on another day or machine says little about today's.
        most = MOST_STORED if self.design.role("latency_ms") == "secondary" else 0
        for number, case in cases:
            columns = self.columns | {"draw": number}
            for variant in variants:
                rows = done[variant.name][case.id]
                have = [trial for trial in rows if trial.get("draw") or not number]
                taken = [] if rows else self.stored.copies(variant.name, case, most, **columns)
                copies += taken
                jobs += [Job(self.stored.experiment, variant, case, columns)] * (least - len(have) - len(taken))
        self.stored.take(copies)
        await self.runner.run(jobs, "Drawing cases")
        if copies or any(grader.grading.pairwise for grader in self.runner.graders):
            await self.stored.grade({job.case.id for job in jobs} | {trial["case_id"] for trial in copies})


def repeat_variances(
    runner: Runner, variant: Variant, cases: Sequence[Case], experiment: str | None = None
) -> list[float]:
    """Of passing, in each case that the variant ran several times, in one experiment or in all."""
    digests, version = set(map(runner.case_digest, cases)), runner.arms.version(variant)
    graders = [runner.design.grader] if runner.design.grader else runner.design.deciding_graders[:1]
    passes: dict[str, dict[str, float]] = defaultdict(dict)
    for trial in runner.ledger.of(experiment) if experiment else runner.ledger.trials.values():
        is_current = version_of(trial) == version and trial["case_digest"] in digests
        if is_current and (score := runner.score(trial, *graders)) is not None:
            passes[trial["case_id"]][trial["invocation_id"]] = score >= runner.design.pass_mark
    return [float(np.var(list(marks.values()), ddof=1)) for marks in passes.values() if len(marks) > 1]


def pair_variance(
    runner: Runner, variant: Variant, cases: Sequence[Case], experiment: str | None = None
) -> float | None:
    """Of the difference between two runs of one case."""
    repeated = repeat_variances(runner, variant, cases, experiment)
    # One more case, at its least steady, so that a steady past does not pass for certainty.
    return 2 * (sum(repeated) + 0.25) / (len(repeated) + 1) if len(repeated) >= FEWEST_REPEATS else None
