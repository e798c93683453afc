"""The cases as each grader sees them."""

from dataclasses import replace

from liftgate.decide.golden_sets.evidence import Cases, CaseSums, GoldenSetEvidence, GraderSums
from liftgate.design.fields import fold
from liftgate.design.graders import REVIEW
from liftgate.design.offline import OfflineDesign

NO_GRADES = GraderSums(0, 0, 0, 0)


def graded_by(design: OfflineDesign, arms: list[Cases], grader: str | None) -> list[Cases]:
    """Each arm's cases with this grader's scores as their plain ones. None stands for the design's own."""
    name = fold(grader or design.grader or "")
    if (grading := design.grading_of(name)) and grading.pairwise:
        candidate = {id_: _with_grades(sums, name) for id_, sums in arms[1].items()}
        return [{id_: _opposite(sums, candidate.get(id_), name) for id_, sums in arms[0].items()}, candidate]
    if grader:
        return [{id_: _with_grades(sums, name) for id_, sums in cases.items()} for cases in arms]
    return arms


def due_a_score(design: OfflineDesign, arms: list[Cases]) -> set[str]:
    """Return the cases that should have a score. A shadow's request that was not sampled for grading need not."""
    return {id_ for cases in arms for id_, sums in cases.items() if sums.graded or design.kind == "offline"}


def with_unscored_failing(design: OfflineDesign, arms: list[Cases]) -> list[Cases]:
    due = due_a_score(design, arms)
    return [
        {id_: replace(sums, scored=sums.trials) if id_ in due else sums for id_, sums in cases.items()}
        for cases in arms
    ]


def further_graders(design: OfflineDesign, evidence: GoldenSetEvidence) -> list[str]:
    """Those of the scores log that are worth a metric. People's samples are not."""
    logged = {name for cases in evidence.arms for sums in cases.values() for name in sums.graders}
    return sorted(logged - {REVIEW, fold(design.trusted_grader or ""), *map(fold, design.graders)})


def _with_grades(sums: CaseSums, grader: str) -> CaseSums:
    grades = sums.graders.get(grader, NO_GRADES)
    graded = grades.scored + grades.out_of_range or int(grader in sums.graders)
    scored = grades.scored + sums.errors
    return replace(
        sums, scored=scored, passes=grades.passes, score=grades.score, out_of_range=grades.out_of_range, graded=graded
    )


def _opposite(baseline: CaseSums, candidate: CaseSums | None, grader: str) -> CaseSums:
    """Only the candidate has a pairwise score, because the baseline's trial may meet other candidates."""
    if not candidate or not candidate.scored:
        return replace(baseline, scored=0, passes=0, score=0, graded=candidate.graded if candidate else 0)
    wins = candidate.graders.get(grader, NO_GRADES).losses + candidate.errors
    counts = {name: getattr(candidate, name) for name in ("trials", "scored", "graded")}
    return replace(baseline, passes=wins, score=candidate.scored - candidate.score, **counts)
