"""Each health check's plain name, and a sentence on what it makes sure of."""

from collections.abc import Iterable
from typing import NamedTuple

from liftgate.tables.results import HealthCheck


class CheckName(NamedTuple):
    title: str
    meaning: str


CHECKS = {
    name: CheckName(title, meaning)
    for name, title, meaning in (
        ("srm", "Split of users", "Users split between the arms as planned. If not, one arm has probably lost some."),
        ("crossover", "Users in two arms", "Each user is served only their own arm."),
        ("assignment", "Assignment", "Users are in the arm that the salt and the design give them."),
        ("model_drift", "Model versions", "The arms ran on the same mix of model versions."),
        ("join_rate", "Logs that join", "The needed logs are there, and their ids match."),
        ("rejected_rows", "Unusable rows", "The rows of the needed logs can be read."),
        ("unanswered_turns", "Unanswered turns", "No treatment leaves more turns without an answer."),
        ("clock_offset", "Time zones", "The exposures and the model calls are in one time zone."),
        ("log_gaps", "Gaps in the logs", "No needed log has a missing day, folder or arm."),
        ("lost_rows", "Rows not counted", "The result does not rest on rows that could not be counted."),
        ("denominator_shift", "Changed denominator", "A rate did not improve only because its denominator changed."),
        ("one_sided_event", "Event in one arm only", "No event that decides has vanished from one arm."),
        ("missing_values", "Missing values", "No arm has more empty values in a sum that decides."),
        ("dominant_unit", "One heavy user", "No single user makes up a large share of an arm."),
        ("unit", "Unit of assignment", "Arms were assigned by the unit that the design names."),
        ("selection", "Selected users", "The design's filters choose a like share of each arm."),
        ("grading", "Graded sample", "The arms are graded at one rate, and labelled at random."),
        ("unchecked_judge", "Unchecked judge", "Trusted labels correct each model whose grades decide."),
        ("loose_limits", "Loose limits", "No guardrail's limit looks like a percentage where a fraction was meant."),
        ("design_changed", "Changed design", "The design has not changed since its first results were seen."),
        ("carryover", "Earlier tests", "Who is in which arm has nothing to do with other recent tests."),
        ("prior_imbalance", "Alike beforehand", "The arms' users were alike before the test."),
        ("early_harm", "Early harm", "Sessions that are still open show no plain harm."),
        ("novelty", "Novelty", "The effect is alike on users' first day and later, and has not reversed."),
        ("stale_logs", "Fresh logs", "A canary's logs reach its newest look."),
        ("unscored_trials", "Unscored trials", "Every trial has a usable score."),
        ("unpaired_cases", "Missing cases", "Every case ran in every arm."),
        ("failed_trials", "Failed trials", "Trials that crashed or timed out do not hide a fault."),
        ("empty_answers", "Empty answers", "No candidate gives an empty answer more often than the baseline."),
        ("weak_baseline", "Weak baseline", "The baseline works well enough to compare with."),
        ("case_fields", "Fields of the cases", "The cases have the fields that the design reads."),
        ("stale_variants", "Outdated trials", "No variant changed after its trials ran."),
        ("future_rows", "Rows from the future", "No trial or score is dated after now."),
        ("conflicting_copies", "Conflicting rows", "Rows with one id agree with each other."),
        ("behaviour_shift", "Behaviour", "The arms use their tools and models alike."),
        ("shadow_stopped", "Stopped shadow", "The shadow ran without a stop."),
        ("shadow_funnel", "Shadow's sample", "The shadow ran on the sample that it declared."),
    )
}


def title_of(check: str, *, quoted: bool = False) -> str:
    """The plain name, and then the one that designs and tables use."""
    quote = '"' * quoted
    return f"{quote}{CHECKS[check].title}{quote} ({check})" if check in CHECKS else check


def warnings_of(checks: Iterable[HealthCheck]) -> list[str]:
    """A check that holds or fails is in the decision's reason already."""
    return [f"{title_of(one.check_name)}: {one.detail}" for one in checks if one.status == "warn"]
