"""What the runner and the lifecycle recorded, as rows for the terminal and the pages."""

from collections.abc import Sequence
from typing import TypeVar

from liftgate.decide.wording import counted, listed, number, percent
from liftgate.logs.evaluations import EvalRun, MutantResult, RelationResult
from liftgate.logs.versions import Proposal, Version
from liftgate.report.figures import Rows

Result = TypeVar("Result", MutantResult, RelationResult)

MUTANT_HEADER = ("Mutant", "Change", "Mean score", "p", "Result")
RELATION_HEADER = ("Relation", "Cases", "Violations", "Disagrees with itself", "Verdict", "Example")
VERSION_HEADER = ("Agent", "Variant", "Digest", "Status", "First seen")
PROPOSAL_HEADER = ("Proposal", "Variant", "Status", "Stages", "Opened by")


def spending(run: EvalRun) -> str:
    spent, saved = ("" if usd is None else f" ({number(usd)} USD)" for usd in (run.cost_usd, run.saved_usd))
    text = f"Paid for {counted(run.runs, 'run')}{spent}."
    return f"{text} Stopping early and reuse saved {run.runs_saved:,}{saved}." if run.runs_saved else text


def last_batch(results: Sequence[Result]) -> list[Result]:
    return [one for one in results if one.recorded_at == results[-1].recorded_at]


def mutation_score(results: Sequence[MutantResult]) -> str:
    survivors = [one.mutant for one in results if not one.is_killed]
    killed = len(results) - len(survivors)
    share = f"{killed} of {counted(len(results), 'mutant')} of {results[0].arm} ({killed / len(results):.0%})"
    score = f"The golden set kills {share}."
    return (
        f"{score} It does not notice {listed(survivors)}. If those are worse, add cases that they would fail."
        if survivors
        else score
    )


def mutant_rows(results: Sequence[MutantResult]) -> Rows:
    return [
        (
            one.mutant,
            one.change,
            f"{one.original_score:.2f} to {one.mutant_score:.2f}",
            f"{one.p_value:.2g}",
            "killed" if one.is_killed else "survived",
        )
        for one in sorted(results, key=lambda one: one.is_killed)
    ]


def relation_rows(results: Sequence[RelationResult]) -> Rows:
    return [
        (
            one.relation,
            f"{one.cases:,}",
            f"{percent(one.violation_rate)} ({percent(one.ci_low)} to {percent(one.ci_high)})",
            percent(one.self_disagreement),
            one.verdict,
            one.example_case or "",
        )
        for one in results
    ]


def version_rows(versions: Sequence[Version]) -> Rows:
    return [(one.agent, one.variant, one.digest, one.status, f"{one.created_at:%Y-%m-%d}") for one in versions]


def proposal_rows(proposals: Sequence[Proposal]) -> Rows:
    return [
        (
            str(one.proposal),
            one.variant,
            f"{one.status} by {one.person}" if one.person else one.status,
            one.stages or "",
            f"{one.experiment}: {one.evidence}",
        )
        for one in proposals
    ]
