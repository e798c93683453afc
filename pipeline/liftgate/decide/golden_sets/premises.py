"""Whether a golden set's comparison rests on something: a working baseline, real fields and a checked judge."""

from collections import Counter
from collections.abc import Collection, Mapping

from liftgate.decide import wording
from liftgate.decide.checks import check
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.statuses import misread_tool_errors
from liftgate.decide.wording import change, counted, level, listed, percent
from liftgate.design.cases import Case
from liftgate.design.checks import TRIALS
from liftgate.design.fields import choices, fold
from liftgate.design.graders import SCORE_METRICS, split_metric
from liftgate.design.offline import OfflineDesign
from liftgate.design.statuses import NO_STATUS
from liftgate.tables.results import Finding, skipped

DEAD_SHARE = 0.5
REPEATED_SHARE_TO_WARN = 0.1


@check("weak_baseline")
def weak_baseline(golden_set: GoldenSetValues) -> Finding:
    """No regression from nothing is no evidence."""
    design, control = golden_set.design, golden_set.design.control
    sums = list(golden_set.own(control).values())
    if not sums or not (design.primary or design.guardrails or design.must_pass):
        return skipped("no criterion compares with a baseline.")
    if len(design.arms) == 1:
        return skipped("there is no baseline.")
    share = sum(case.errors for case in sums) / sum(case.trials for case in sums)
    cause = next((f" ({case.rationale})" for case in sums if case.errors == case.trials and case.rationale), "")
    failed = f"{percent(share)} of the trials of the baseline, {control}, failed{cause}."
    fix = "Fix the baseline and run it again."
    if share > DEAD_SHARE and design.primary not in ("error_rate", "completion_rate"):
        return Finding("hold", share, f"{failed} A comparison with it shows nothing. {fix}")
    if "tool_error_rate" in design.guardrails and (misread := _misread_statuses(golden_set)):
        return Finding("hold", None, misread)
    answered = golden_set.among({id_ for id_, case in golden_set.own(control).items() if not case.errors})
    limits = {name: limit for name, limit in design.guardrails.items() if split_metric(name)[1] in SCORE_METRICS}
    for arm in design.treatments:
        for name, limit in limits.items():
            whole, unit = golden_set.compare(name, control, arm), design.metrics[name].display_unit
            if whole.control is None or whole.diff is None or -whole.diff > limit.amount(whole.control):
                continue
            is_better = (difference := whole.difference()) and difference.interval(design.alpha)[0] > 0
            if whole.control <= limit.amount(whole.control) and not is_better and not design.min_pass_rate:
                was, allowed = level(unit, whole.control), wording.limit(unit, -1, limit)
                found = f"{name} is {was} in {control}, so no candidate could break its limit of {allowed}."
                advice = "Check the limit, the agent and the grader, or add `min_pass_rate`."
                return Finding("hold", whole.control, f"{found} {advice}")
            part = answered.compare(name, control, arm)
            if share and part.diff is not None and -part.diff > limit.amount(part.control or 0):
                found = f"On the cases that it did answer, {name} changes by {change(unit, part.diff)} in {arm}."
                return Finding("hold", share, f"{failed} {found} {fix}")
        scores = golden_set.compare("mean_score", control, arm)
        if scores.control == 0 and scores.treatment == 0 and any(case.scored > case.errors for case in sums):
            found = f"{control} and {arm} both score 0 on every case."
            return Finding("hold", 0.0, f"{found} Check the agent and the grader.")
    return Finding("pass", share, "The baseline works well enough to compare with.")


def _misread_statuses(golden_set: GoldenSetValues) -> str | None:
    baseline, *candidates = by_arm = [
        {status for arm_index, status in golden_set.evidence.tool_statuses if arm_index == index}
        for index, _ in enumerate(golden_set.design.arms)
    ]
    for arm, statuses in zip(golden_set.design.treatments, candidates, strict=True):
        if statuses == {NO_STATUS} and baseline and NO_STATUS not in baseline:
            found = f"No tool call of {arm} has a `status`, though each of the baseline's has."
            return f"{found} So tool_error_rate counts all of them as successes. Log it in both arms."
    return misread_tool_errors(set().union(*by_arm), "tool_error_rate")


def field_problem(
    design: OfflineDesign,
    fields: Mapping[str, Mapping[str, str]],
    must_pass: Collection[str],
    cases: Mapping[str, Case],
) -> Finding | None:
    """A misspelt field would make every case its own family, or require none to pass."""
    deciding = [*filter(None, [design.family]), *(design.must_pass.columns if design.must_pass else ())]
    absent = next((name for name in (*deciding, *design.dimensions) if not fields.get(name)), None)
    if absent not in deciding and design.must_pass and not must_pass:
        return Finding("hold", None, f"No case meets `must_pass: {design.must_pass}`. Check its values.")
    if not absent:
        return None
    known = sorted({field for case in cases.values() for field in case.further})
    fix = choices(absent, known) if known else "Add it to the cases, or to the trials as a further column."
    found = f"The design reads {absent}, which no case has."
    return Finding("hold" if absent in deciding else "warn", None, f"{found} {fix}")


@check("case_fields")
def case_fields(golden_set: GoldenSetValues, cases: Mapping[str, Case], digests: Mapping[str, str]) -> Finding:
    design, evidence = golden_set.design, golden_set.evidence
    if problem := field_problem(design, evidence.fields, evidence.must_pass, cases):
        return problem
    baseline = golden_set.own(design.control)
    if design.family and (lacking := len(baseline.keys() - evidence.fields[design.family].keys())):
        return Finding(
            "warn", None, f"{design.family} is missing in {counted(lacking, 'case')}. Each counts as a family."
        )
    asked = {id_: cases[id_].shown_input if id_ in cases else sums.input for id_, sums in baseline.items()}
    inputs = Counter({golden_set.unit_of(id_): text for id_, text in asked.items() if text}.values())
    if design.kind == "offline" and (repeats := inputs.total() - len(inputs)) > REPEATED_SHARE_TO_WARN * len(baseline):
        found = f"{counted(repeats, 'case')} have the input of another, yet count as independent."
        fix = "If they are copies, name a field that they share as `family`."
        fix += "" if design.family else " If they are not, write `family: id`."
        distinct = {(case.shown_input, case.expected_output) for case in cases.values()}
        # With recorded trials, a case's input may be a mere placeholder.
        is_mostly_repeats = cases and digests and not design.family and 2 * len(distinct) < inputs.total()
        return Finding("hold" if is_mostly_repeats else "warn", repeats / len(baseline), f"{found} {fix}")
    return Finding("pass", None, "The cases have the fields that the design reads.")


@check("unchecked_judge", TRIALS)
def unchecked_judge(golden_set: GoldenSetValues) -> Finding:
    design = golden_set.design
    graders = [*design.deciding_graders, *([design.grader] if design.grader and design.scores_decide else [])]
    judges = [
        name
        for name in dict.fromkeys(graders)
        if (grading.is_by_model if (grading := design.grading_of(name)) else "judge" in fold(name))
    ]
    if not judges:
        return skipped("no model's grades decide.")
    if design.trusted_grader and not set(judges) & set(design.deciding_graders):
        return Finding("pass", None, f"The judge is corrected by {design.trusted_grader}.")
    found = f"A model's grades decide ({listed(judges)}), and no trusted sample checks them."
    fix = "Have people label a sample, and name them as `trusted_grader`. That corrects the design's `grader`."
    return Finding("warn", None, f"{found} A judge that favours one arm can ship a change that is no better. {fix}")
