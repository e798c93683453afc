"""Whether a golden set's numbers can be believed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from liftgate.decide.checks import accepted, check, gravest
from liftgate.decide.fingerprints import Difference
from liftgate.decide.golden_sets.evidence import CaseSums
from liftgate.decide.golden_sets.grades import due_a_score, graded_by
from liftgate.decide.golden_sets.judging import golden_set_tests
from liftgate.decide.golden_sets.values import GoldenSetValues
from liftgate.decide.live.health.logs import unusable_rows
from liftgate.decide.rule import verdict_of
from liftgate.decide.unowned import FIX, SHARE_TO_WEIGH, calls_in, threatened_contracts
from liftgate.decide.wording import counted, listed, p_value, percent
from liftgate.design.checks import OFFLINE, RETRIES, TRIALS
from liftgate.design.fields import fold
from liftgate.design.graders import SCORE_METRICS
from liftgate.design.offline import OfflineDesign
from liftgate.design.shadow import ShadowDesign
from liftgate.stats.paired import CaseValues, compare_cases
from liftgate.tables.results import Finding, Status, skipped

MISSING_SHARE_TO_FAIL = 0.05


def _status(share: float) -> Status:
    return "fail" if share > MISSING_SHARE_TO_FAIL else "warn" if share else "pass"


@check("unscored_trials")
def unscored_trials(golden_set: GoldenSetValues) -> Finding:
    """A judge may refuse exactly the answers that it would have failed."""
    found, design = _of_any_grader(golden_set), golden_set.design
    if found.status != "warn" or design.unscored == "fail":
        return found
    strict = GoldenSetValues(design.model_copy(update={"unscored": "fail"}), golden_set.evidence)
    for arm in _more_often_unscored(golden_set):
        if _ships(golden_set, arm) and not _ships(strict, arm):
            return replace(found, status="hold", detail=f"{found.detail} If they are failures, {arm} does not pass.")
    return found


def _ships(golden_set: GoldenSetValues, arm: str) -> bool:
    return verdict_of(test.verdict for test in golden_set_tests(golden_set, arm, deciding_only=True)) == "ship"


def _deciding_graders(design: OfflineDesign) -> list[str | None]:
    """None stands for the plain scores."""
    return [None, *design.deciding_graders] if design.needs_plain_scores else [*design.deciding_graders]


def _pairs(golden_set: GoldenSetValues, arm: str) -> list[tuple[CaseSums, CaseSums]]:
    """Return the baseline's sums and the arm's, for each case that both ran."""
    baseline = golden_set.own(golden_set.design.control)
    return [(baseline[id_], sums) for id_, sums in golden_set.own(arm).items() if id_ in baseline]


def _of_any_grader(golden_set: GoldenSetValues) -> Finding:
    """Return the gravest finding. A grader that decides nothing can only warn."""
    design = golden_set.design
    findings = [_unscored(golden_set, grader) for grader in _deciding_graders(design)]
    others = (_unscored(golden_set, grader) for grader in design.graders)
    findings += [replace(finding, status="warn") for finding in others if finding.value]
    return gravest(findings)


def _more_often_unscored(golden_set: GoldenSetValues) -> list[str]:
    """The candidates for which a deciding grader gave two or more scores fewer than for the baseline."""
    design, found = golden_set.design, dict[str, None]()
    for grader in _deciding_graders(design):
        graded = graded_by(design, golden_set.evidence.arms, grader)
        baseline, *others = (sum(sums.trials - sums.scored for sums in cases.values()) for cases in graded)
        found |= {arm: None for arm, count in zip(design.arms[1:], others, strict=False) if count > baseline + 1}
    return list(found)


def _unscored(golden_set: GoldenSetValues, grader: str | None) -> Finding:
    """By the worst arm, since a grader that fails on one arm's answers hides them."""
    design, name = golden_set.design, grader or golden_set.design.grader
    graded = graded_by(design, golden_set.evidence.arms, grader)
    due = due_a_score(design, graded)
    arms = {
        arm: [cases[id_] for id_ in due & cases.keys()] for arm, cases in zip(design.logged_arms, graded, strict=True)
    }
    unscored = {arm: sum(one.trials - one.scored for one in sums) for arm, sums in arms.items()}
    if not (shares := {arm: count / sum(one.trials for one in arms[arm]) for arm, count in unscored.items() if count}):
        sampled = "" if design.kind == "offline" else " that was sampled for grading"
        return Finding("pass", 0.0, f"Every trial{sampled} has a score.")
    share, source = max(shares.values()), f"the grader {name}" if name else "the trials log"
    where = listed(f"{count:,} of {arm}" for arm, count in unscored.items() if count)
    detail = f"Trials have no usable score from {source}: {where}, up to {percent(share)} of an arm."
    if beyond := sum(one.out_of_range for sums in arms.values() for one in sums):
        detail += f" The score of {beyond:,} is outside 0 to {design.max_score:g}; `max_score` sets the scale."
    logged = sorted({one for sums in arms.values() for case in sums for one in case.graders})
    if logged and fold(name or "") not in logged:
        detail += f" The scores log has {listed(logged)}; `grader` chooses among them."
    if design.unscored == "skip":
        return Finding(_status(share), share, f"{detail} They are left out, as the grader's errors. Grade them again.")
    # A failure counts against a candidate, but one of the baseline would count for it.
    flattering = shares.get(design.control, 0) if len(design.arms) > 1 else 0
    return Finding(_status(flattering) if flattering else "warn", share, f"{detail} They count as failures.")


@check("unpaired_cases")
def unpaired_cases(
    golden_set: GoldenSetValues, cases: Collection[str], is_sequential: bool, unfinished: object
) -> Finding:
    if is_sequential:
        return skipped("a sequential run tests complete pairs only.")
    found = _unpaired(golden_set, cases)
    return replace(found, status="warn") if unfinished and found.status == "fail" else found


def _unpaired(golden_set: GoldenSetValues, listed_cases: Collection[str]) -> Finding:
    arms = {arm: golden_set.widest(arm).keys() for arm in golden_set.design.arms}
    everywhere, anywhere = set.intersection(*map(set, arms.values())), set(listed_cases).union(*arms.values())
    if not (share := 1 - len(everywhere) / max(len(anywhere), 1)):
        return Finding("pass", 0.0, "Every case ran in every arm.")
    if absent := [golden_set.design.stand_ins.get(arm, arm) for arm, cases in arms.items() if not cases]:
        logged = listed(golden_set.evidence.logged_arms)
        found = f"No trial of {listed(absent)} counts (the log names {logged})."
        return Finding("fail", share, f"{found} Run it, or fix `arms`.")
    lacking = listed(
        f"{arm} lacks {len(anywhere) - len(cases):,}" for arm, cases in arms.items() if len(cases) < len(anywhere)
    )
    detail = f"Of {counted(len(anywhere), 'case')}, {lacking}, such as {min(anywhere - everywhere)}."
    detail += " Only cases that both arms ran are compared. Run the rest."
    return Finding(_status(round(share, 12)), share, detail)


@check("failed_trials")
def failed_trials(golden_set: GoldenSetValues) -> Finding:
    """Crashes break no contract, cost nothing, and leave two dead arms alike."""
    design = golden_set.design
    counting = {"error_rate", "completion_rate", *SCORE_METRICS} & {design.primary, *design.guardrails}
    is_judged = design.min_pass_rate or design.deciding_graders or counting
    for arm in design.treatments:
        sums = list(golden_set.own(arm).values())
        if sums and all(case.errors == case.trials for case in sums):
            found = f"Every trial of {arm} failed ({sums[0].rationale})."
            return Finding("hold", 1.0, f"{found} Any status but ok is a failure.")
        excess = golden_set.compare("error_rate", design.control, arm).difference()
        if excess and not is_judged and excess.interval(design.alpha)[0] > 0:
            found = f"{arm} fails {percent(excess.value)} more of its trials, which no criterion counts."
            return Finding("hold", excess.value, f"{found} Fix that, or add a guardrail on error_rate.")
    return gravest([Finding("pass", None, "Failed trials hide nothing."), *_more_retries(golden_set)])


def _more_retries(golden_set: GoldenSetValues) -> Iterator[Finding]:
    """The runner tries again when a server fails or a client times out. In production, nothing may."""
    design = golden_set.design
    for arm in design.arms[1:]:
        pairs = _pairs(golden_set, arm)
        shares = np.array([[sums.retried / sums.trials for sums in pair] for pair in pairs]).reshape(-1, 2).T
        excess = compare_cases(CaseValues(shares[0]), CaseValues(shares[1])).difference()
        if excess and excess.value > 0 and excess.interval(design.alpha)[0] > 0:
            found = (
                f"{percent(shares[1].mean())} of the trials of {arm} had to be tried again after a timeout or a "
                f"server's error, against {percent(shares[0].mean())} in {design.control}. Fix that. If the provider "
                f"was at fault, run it again with --fresh, or say so under `accept: {{{RETRIES}: REASON}}`."
            )
            finding = Finding("hold", excess.value, found)
            yield accepted(finding, reason) if (reason := design.accept.get(RETRIES)) else finding


@check("empty_answers")
def empty_answers(golden_set: GoldenSetValues) -> Finding:
    """An agent that says nothing does not fail, and is fast and cheap. Only a score would show it."""
    design, baseline = golden_set.design, golden_set.own(golden_set.design.control)
    if len(design.arms) < 2 or not any(sums.has_answer for sums in baseline.values()):
        return skipped("no answers of a baseline are stored.")
    for arm in design.treatments:
        pairs = _pairs(golden_set, arm)
        lost = sum(before.has_answer and now.is_empty for before, now in pairs)
        gained = sum(now.has_answer and before.is_empty for before, now in pairs)
        if lost > gained and special.bdtr(gained, lost + gained, 0.5) < design.alpha / 2:
            found = f"{arm} has no answer in {lost:,} of {counted(len(pairs), 'case')}, where {design.control} has one."
            if design.scores_decide or design.deciding_graders:
                return Finding("warn", lost / len(pairs), f"{found} Check that the grader fails an empty answer.")
            fix = "Fix that. If it is meant, say so under `accept: {empty_answers: REASON}`."
            return Finding("hold", lost / len(pairs), f"{found} No criterion reads the answers. {fix}")
    return Finding("pass", None, "No candidate has significantly more empty answers.")


@check("stale_variants")
def stale_variants(golden_set: GoldenSetValues, digests: Mapping[str, str], edited: Collection[str]) -> Finding:
    design, logged = golden_set.design, {sums.variant_digest for sums in golden_set.evidence.arms[-1].values()}
    if isinstance(design, ShadowDesign) and design.candidate_digest and logged - {None, design.candidate_digest}:
        return Finding("hold", None, f"The trials are not of the declared candidate, {design.candidate_digest}.")
    variants = [f"variants/{arm}.yaml" for arm, now in digests.items() if golden_set.digest_of(arm) not in (None, now)]
    if files := [*edited, *variants]:
        return Finding("hold", None, f"{listed(files)} changed after the trials ran. Run `liftgate eval` again.")
    if not digests:
        return skipped("Liftgate did not run these arms.")
    return Finding("pass", None, "No variant changed after its trials.")


@check("join_rate", TRIALS)
def join_rate(golden_set: GoldenSetValues) -> Finding:
    design = golden_set.design
    sums = [case for cases in golden_set.evidence.arms for case in cases.values()]
    is_graded = any(case.graded or (case.graders and not design.grader) for case in sums)
    joined = {
        "model_calls": any(case.model_calls for case in sums),
        "tool_calls": any(case.tool_calls for case in sums),
        "scores": is_graded or all(case.errors == case.trials for case in sums),
    }
    if shared := sum(case.sharing_an_id for case in sums):
        found = f"{counted(shared, 'trial')} share an invocation_id, and so each other's scores and calls."
        return Finding("fail", None, f"{found} Give each run its own.")
    for log in sorted(design.needed_logs, key=lambda log: log == "scores"):
        if log == "scores" and isinstance(design, ShadowDesign) and not is_graded:
            return Finding("warn", None, "Nothing is graded yet. Run `liftgate judge` on it.")
        if log not in golden_set.evidence.logs_present:
            return Finding("fail", None, f"The {log} log is absent. Put its files in logs/{log}.")
        if not joined.get(log, True):
            grader = f", and that its grader is {design.grader}" if log == "scores" and design.grader else ""
            fix = f"Check that its invocation_id is theirs{grader}."
            return Finding("fail", None, f"No row of {log} joins a trial. {fix}")
    return Finding("pass", None, f"The needed logs ({listed(design.needed_logs)}) are there, and their ids match.")


@check("rejected_rows", TRIALS)
def rejected_rows(golden_set: GoldenSetValues) -> Finding:
    unusable = golden_set.evidence.unusable_shares
    shares = {log: unusable[log] for log in golden_set.design.deciding_logs if unusable.get(log)}
    found = unusable_rows(shares)
    if found.status == "warn" and shares.keys() & golden_set.design.contract_logs("hard"):
        return Finding("hold", found.value, f"{found.detail} Even one of them could break a hard contract.")
    return found


@check("future_rows")
def future_rows(golden_set: GoldenSetValues) -> Finding:
    """Such rows are left out. If they are the newest run's, an older run would be judged in its place."""
    if not (counts := golden_set.evidence.future):
        return Finding("pass", 0.0, "No trial or score is dated after now.")
    share = max(count.future / count.delivered for count in counts)
    found = listed(f"{counted(count.future, count.log.removesuffix('s'))} of {count.arm}" for count in counts)
    detail = f"Rows are dated after now, and do not count: {found}. Check the writer's clock and the log's `timezone`."
    could_decide = share > MISSING_SHARE_TO_FAIL or any(count.hides_a_version for count in counts)
    candidates = {fold(arm) for arm in golden_set.design.treatments}
    has_candidate_trials = any(count.log == "trials" and fold(count.arm) in candidates for count in counts)
    could_break = golden_set.design.hard_contracts and has_candidate_trials
    return Finding("hold" if could_decide or could_break else "warn", share, detail)


@check("behaviour_shift", OFFLINE)
def behaviour_shift(differences: Mapping[str, Difference], design: OfflineDesign) -> Finding:
    alpha = design.alpha
    if not differences:
        return skipped("there are not two arms with traces to compare.")
    p_values = {arm: min(difference.p_value * len(differences), 1.0) for arm, difference in differences.items()}
    moved = [
        f"{arm} behaves differently ({p_value(p)}), in {differences[arm].moved(alpha)}."
        for arm, p in p_values.items()
        if p < alpha
    ]
    if moved:
        advice = "Those are means over the traces that were compared. Check that this was meant."
        return Finding("warn", min(p_values.values()), " ".join([*moved, advice]))
    return Finding("pass", min(p_values.values()), "The arms' traces show no difference.")


@check("lost_rows", TRIALS)
def lost_rows(golden_set: GoldenSetValues) -> Finding:
    design, rows = golden_set.design, list(golden_set.evidence.unowned)
    if not rows:
        return Finding("pass", 0.0, "Every call from the time of the trials joins one.")
    deciding_logs = {design.metrics[name].log for name in (design.primary, *design.guardrails) if name}
    for arm in design.treatments:
        sums = golden_set.own(arm).values()
        own = {"model_calls": sum(one.model_calls for one in sums), "tool_calls": sum(one.tool_calls for one in sums)}
        threats = dict(threatened_contracts(design.contracts, rows, own))
        for log in deciding_logs.intersection(own):
            if calls_in(rows, log) > SHARE_TO_WEIGH * own[log]:
                threats.setdefault(log, f"They may be those of {arm}, and a deciding metric reads that log.")
        for log, threat in threats.items() if _ships(golden_set, arm) or design.hard_contracts else ():
            found = f"{calls_in(rows, log):,.0f} {log} from the time of the trials join none."
            return Finding("hold", None, f"{found} {threat} {FIX.format(log=log)}")
    return Finding("pass", None, "No `ship` rests on the calls that join no trial.")
