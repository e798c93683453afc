"""The comments on the tables about golden sets and behaviour."""

from liftgate.warehouse.publishing.comments import COMMENTS

_KEY = {"experiment": "The experiment: its design file's name.", "as_of": "The day of the newest trial, in UTC."}
_ARM = {**_KEY, "arm": "The arm, which may be the baseline."}
_TRIALS = {"trials": "Trials that count.", "errors": "Trials that failed or timed out, which score 0."}
_DIMENSION = {**_KEY, "dimension": "tools, paths, states, boundaries or models."}
_STATEMENT = {"statement": "The same in words."}

GOLDEN_SET_COMMENTS: dict[str, tuple[str, dict[str, str]]] = {
    "arm_results": (
        "One row per experiment and arm, over all its cases, each case weighing the same.",
        {
            **_ARM,
            **_TRIALS,
            "variant_digest": "The newest digest on the arm's trials, whose trials alone count.",
            "cases": "Cases with a trial.",
            "unscored": "Trials without a usable score, which are left out of the rates.",
            "flaky_cases": "Cases that both passed and failed.",
            "pass_rate": "The share of trials that reach pass_score.",
            "pass_ci_low": "Lower bound of its interval, which allows for repeated trials.",
            "pass_ci_high": "Upper bound of that interval.",
            "mean_score": "The score, from 0 to 1.",
            "latency_ms": "A trial's mean latency.",
            "cost_per_trial": "In USD. Null when it is not known.",
            "tokens_per_trial": "Input and output tokens. Null when they are not known.",
            "tool_error_rate": "The share of tool calls that failed.",
        },
    ),
    "pass_hat_k": (
        "One row per experiment, arm and k up to 20.",
        {
            **_ARM,
            "k": "A number of trials.",
            "cases": "Cases with at least k scored trials.",
            "pass_hat_k": "The chance that k trials of one of those cases all pass.",
        },
    ),
    "winners": (
        "One row per experiment of several arms.",
        {
            **_KEY,
            **_STATEMENT,
            "winner": "The arm with the highest mean score. Null for a tie.",
            "runner_up": "The next arm.",
            "margin": "The winner's mean score less the runner-up's.",
            "ci_low": "Lower bound of the margin, which allows for every pair of arms.",
            "ci_high": "Upper bound of the margin.",
            "is_supported": "Whether the winner is clearly above every other arm.",
        },
    ),
    "case_results": (
        "One row per experiment, arm and case. Texts are of the trial nearest the mean score, cut to 2,000 characters.",
        {
            **_ARM,
            **_TRIALS,
            "case_id": "The case.",
            "scored": "Trials with a score, the failed ones included.",
            "passes": "Trials that reach pass_score.",
            "violations": "Trials that break a hard contract, plus those that break a soft one.",
            "mean_score": "From 0 to 1, as the grader gave it.",
            "is_flaky": "Whether it both passed and failed.",
            "input": "The case's input.",
            "expected_output": "The case's expected output.",
            "output": "The agent's answer.",
            "rationale": "The grader's reason, or the status of a failed trial.",
        },
    ),
    "contract_results": (
        "One row per experiment, arm and contract.",
        {
            **_ARM,
            "contract": "Its name in the design.",
            "severity": "hard or soft.",
            "trials": _TRIALS["trials"],
            "violations": "Trials that break it.",
            "unchecked": "Other trials whose logs lack something that it reads.",
            "example_case": "A case that breaks it.",
        },
    ),
    "grader_results": (
        "One row per experiment, grader and arm, against the design's trusted_grader.",
        {
            **_KEY,
            "grader": "The grader; trials.score is the trials log's own score.",
            "arm": "The arm, or null for all together.",
            "trials": "Trials that both scored.",
            "errors": "Trusted trials to which it gave no score, or one out of range.",
            "agreement": "The share of trials with the very same score.",
            "kappa": "Cohen's kappa, each score being a category.",
            "pass_agreement": "The share on which they agree whether it passes.",
            "pass_kappa": "Cohen's kappa on pass or fail.",
            "bias": "The grader's score less the trusted one, from -1 to 1, each case weighing the same.",
            "bias_ci_low": "Lower bound of the bias.",
            "bias_ci_high": "Upper bound of the bias.",
        },
    ),
    "shadow_funnel": (
        "One row per shadow and stage, in order, and one for each thing that its candidate was blocked from.",
        {
            **_KEY,
            "stage": "From seen to graded.",
            "requests": "How many reached it.",
            "detail": "What to know about it.",
        },
    ),
    "run_mixes": (
        "One row per experiment and arm that has a stand-in.",
        {
            **_ARM,
            **_STATEMENT,
            "stand_in": "The cheap arm that runs every case.",
            "share_run": "The share of cases that the arm itself ran.",
            "recommended_share": "The share that gives the most precise pass rate for the money.",
            "expected_saving": "The share of cost saved, at the precision of running the arm alone.",
        },
    ),
    "coverage": (
        "One row per experiment and dimension of coverage.",
        {
            **_DIMENSION,
            "covered": "How many the trials reach.",
            "total": "How many are declared or seen anywhere; for paths, an estimate. Null when unknown.",
            "share": "covered over total.",
            "detail": "What is missing.",
        },
    ),
    "coverage_gaps": (
        "What is declared, or done in production, and never in the trials. At most 50 rows a dimension.",
        {
            **_DIMENSION,
            "item": "The tool, path, state, boundary or model.",
            "production_share": "Its share of production's calls, or for a path of its turns. Null without production.",
        },
    ),
    "behaviour_shifts": (
        "One row per comparison of traces and feature, for the 20 features that moved most.",
        {
            "experiment": "The experiment, or (production) for one week against the one before.",
            "as_of": "The experiment's newest day, or production's.",
            "baseline": "The arm or the week that is compared with.",
            "candidate": "The other arm or week.",
            "baseline_traces": "Traces sampled from the baseline.",
            "candidate_traces": "Traces sampled from the candidate.",
            "p_value": "Of all features together, by permutation.",
            "is_shifted": "Whether that is significant.",
            "feature": "What is counted in each trace.",
            "baseline_mean": "Its mean in the baseline.",
            "candidate_mean": "Its mean in the candidate.",
            "feature_p_value": "Of this feature, allowing for all the others.",
        },
    ),
    "production_checks": (
        "One row per check on all live traffic, at its newest day.",
        COMMENTS["health_checks"][1] | {"experiment": "Always (production)."},
    ),
}
