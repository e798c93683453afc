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
    return [row for row in results if row.recorded_at == results[-1].recorded_at]


def mutation_score(results: Sequence[MutantResult]) -> str:
    survivors = [row.mutant for row in results if not row.is_killed]
    killed = len(results) - len(survivors)
    share = f"{killed} of {counted(len(results), 'mutant')} of {results[0].arm} ({killed / len(results):.0%})"
    score = f"The golden set kills {share}."
    if survivors:
        score += f" It does not notice {listed(survivors)}. If those are worse, add cases that they would fail."
    return score


def mutant_rows(results: Sequence[MutantResult]) -> Rows:
    return [
        (
            row.mutant,
            row.change,
            f"{row.original_score:.2f} to {row.mutant_score:.2f}",
            f"{row.p_value:.2g}",
            "killed" if row.is_killed else "survived",
        )
        for row in sorted(results, key=lambda row: row.is_killed)
    ]


def relation_rows(results: Sequence[RelationResult]) -> Rows:
    return [
        (
            row.relation,
            f"{row.cases:,}",
            f"{percent(row.violation_rate)} ({percent(row.ci_low)} to {percent(row.ci_high)})",
            percent(row.self_disagreement),
            row.verdict,
            row.example_case or "",
        )
        for row in results
    ]


def version_rows(versions: Sequence[Version]) -> Rows:
    return [(row.agent, row.variant, row.digest, row.status, f"{row.created_at:%Y-%m-%d}") for row in versions]


def proposal_rows(proposals: Sequence[Proposal]) -> Rows:
    return [
        (
            str(row.proposal),
            row.variant,
            f"{row.status} by {row.person}" if row.person else row.status,
            row.stages or "",
            f"{row.experiment}: {row.evidence}",
        )
        for row in proposals
    ]
