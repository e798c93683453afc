"""The comment on every published table and column."""

_ROW = {
    "experiment": "The experiment: its design file's name.",
    "as_of": "The last day that this row sees, in the design's zone. Offline, the newest trial's.",
}
_ARM = {"arm": "The treatment arm that is compared with the control."}
_TEST = {
    "diff": "Treatment less control, after CUPED.",
    "ci_low": "Lower bound of the interval of diff, which allows for the daily looks and, for the primary, the arms.",
    "ci_high": "Upper bound of that interval.",
    "p_value": "Two-sided p-value of diff against 0, as if this were the only look and arm. Read the interval.",
}
_VERDICT = {
    "decision": "ship, reject, collecting, inconclusive or invalid.",
    "reason": "The deciding numbers and the next step.",
}
_DECISION = {
    **_ROW,
    "kind": "The design's kind.",
    **_ARM,
    **_VERDICT,
    "cutoff": "The last day whose sessions count. Null until a day's sessions have had their whole window.",
    "control_units": "Users in the control with a session that counts; or the cases that both arms ran.",
    "treatment_units": "Users in this arm with a session that counts; or the cases that both arms ran.",
    "primary_metric": "The metric that the following columns estimate. They are null when the test is invalid.",
    **_TEST,
}
_METRIC = {"metric": "The metric's name in the design."}
_ROLE = {"role": "primary, guardrail or secondary."}
_VALUES = {
    "control_value": "The metric in the control, before CUPED.",
    "treatment_value": "The metric in this arm, before CUPED.",
}
_NOTE = {"note": "Why a figure is null, or what to know when reading it."}
_EXPLORATORY = {
    "exploratory": "Whether this result decides nothing, and is corrected for false discoveries.",
    "q_value": "The false discovery rate at which an exploratory result stands out, allowing for the daily looks.",
}
_EFFECT = {
    **_ROW,
    **_ARM,
    **_METRIC,
    "control_units": "Users of the control in this part of the data.",
    "treatment_units": "Users of this arm in this part of the data.",
    **_VALUES,
    "diff": "Treatment less control, without CUPED.",
    "se": "Standard error of diff, clustered by user.",
    "ci_low": "Lower bound of the interval of diff, which allows for there being one for each day.",
    "ci_high": "Upper bound of that interval.",
}
_ARM_DAY = {"experiment": _ROW["experiment"], "arm": "The arm, which may be the control."}
_REGISTERED = {"registered": "The parts of the design that may not change silently, as JSON."}

SUM_COMMENTS = {
    "users": "Always 1.",
    "sessions": "Sessions that count.",
    "turns": "Turns in those sessions' windows.",
    "model_calls": "Model calls of those turns. Null without that log.",
    "tool_calls": "Tool calls of those turns. Null without that log.",
    "tool_errors": "Tool calls whose status is not ok. Null without that log.",
    "input_tokens": "Input tokens as logged, cached ones included. Null without that log.",
    "output_tokens": "Output tokens as logged. Null without that log.",
    "cost_usd": "Cost in USD. Null without that log, or when a call of this user has no price.",
}

COMMENTS: dict[str, tuple[str, dict[str, str]]] = {
    "decisions": ("One row per experiment, day and treatment arm.", _DECISION),
    "latest_decisions": ("One row per experiment and treatment arm, for its newest day.", _DECISION),
    "metric_results": (
        "One row per experiment, day, treatment arm and metric. A day on which the test is invalid has none.",
        {
            **_ROW,
            **_ARM,
            **_METRIC,
            **_ROLE,
            **_VALUES,
            "raw_diff": "Treatment less control, before CUPED.",
            "raw_se": "Standard error of raw_diff, clustered by user.",
            "se": "Standard error of diff, clustered by user.",
            **_TEST,
            "lift": "diff over the absolute control value. Null when that is 0.",
            "lift_ci_low": "Lower bound of the interval of lift.",
            "lift_ci_high": "Upper bound of the interval of lift.",
            "verdict": "pass, fail or inconclusive for a guardrail; otherwise better, worse or inconclusive.",
            **_NOTE,
            **_EXPLORATORY,
        },
    ),
    "metrics": (
        "One row per experiment and metric, as its design defines it.",
        {
            "experiment": _ROW["experiment"],
            **_METRIC,
            **_ROLE,
            "definition": "What is counted.",
            "unit": "share (of 1), ms or number.",
            "better": "higher or lower.",
            "absolute_limit": "The most that a guardrail may worsen, in its unit.",
            "relative_limit": "The most that a guardrail may worsen, as a share of the control's value.",
        },
    ),
    "segment_results": (
        "One row per experiment, treatment arm, metric and value of a dimension, at the newest day. Exploratory.",
        {
            **_EFFECT,
            **_TEST,
            "dimension": "The column of the first exposure.",
            "segment": "Its value: (none) for null, and (other) for all beyond the commonest 20.",
            "heterogeneity_q": "The false discovery rate at which this dimension's segments differ in their effect.",
            "verdict": "better, worse or inconclusive, after the correction.",
            **_EXPLORATORY,
            **_NOTE,
        },
    ),
    "effects_by_day": (
        "One row per experiment, treatment arm, ratio metric and day, from that day's sessions alone. Exploratory.",
        {**_EFFECT, "day": "The day on which the sessions started."},
    ),
    "effects_since_exposure": (
        "One row per experiment, treatment arm, ratio metric and number of days since the first exposure. Exploratory.",
        {**_EFFECT, "days_since_exposure": "From the day of the user's first exposure to the session's, up to 27."},
    ),
    "enrolments": (
        "One row per experiment, day with new users, and arm.",
        {
            **_ARM_DAY,
            "day": "The day of the first exposure.",
            "users": "Users first exposed on that day.",
            "planned_share": "The share of users that the design gives this arm.",
        },
    ),
    "model_versions": (
        "One row per experiment, day, arm and model version, over the sessions that count.",
        {
            **_ARM_DAY,
            "day": "The day on which the sessions started.",
            "model_version": "As logged. Null for calls that name none.",
            "calls": "Model calls of those sessions.",
        },
    ),
    "health_checks": (
        "One row per experiment, day and health check.",
        {
            **_ROW,
            "check_name": "The check.",
            "status": "pass, warn, hold (nothing ships) or fail (the test is invalid).",
            "value": "The check's figure, where it has one: p for a test, days for log_gaps, else a share.",
            "detail": "What was found, and what to do about it.",
        },
    ),
    "data_quality": (
        "One row per log, file and reason for which rows were left out.",
        {
            "log": "The log.",
            "file": "The file, relative to the project where it lies inside.",
            "reason": "Why the rows are unusable.",
            "row_count": "How many rows.",
            "example": "One of them, cut to 300 characters.",
        },
    ),
    "user_sums": (
        "One row per experiment and user with a session that counts, at the experiment's newest day.",
        {"experiment": _ROW["experiment"], "user_id": "The user.", "arm": "The user's arm.", **SUM_COMMENTS},
    ),
    "experiments": (
        "One row per design file.",
        {
            "experiment": _ROW["experiment"],
            "kind": "The design's kind.",
            "hypothesis": "As in the design.",
            "control": "The arm that the others are compared with.",
            **_REGISTERED,
            "start_day": "The design's start.",
            "end_day": "The design's end.",
            "final_day": "The first day on which every session has had its whole window.",
            "problem": "Why it could not be read or decided. Its rows in other tables are then an earlier run's.",
            "basis": "Digests of the other keys, settings and files that its decision rests on, as JSON.",
        },
    ),
    "design_history": (
        "Each design as a run first published it, and again after each change.",
        {
            "recorded_at": "When it was published, in UTC.",
            "experiment": _ROW["experiment"],
            **_REGISTERED,
            "amended": "The design's reason for a change, if it gave one.",
            "logged_as": "The experiment's name in the logs.",
            "salt": "The salt of its assignment.",
            "start": "The design's start.",
            "had_estimates": "Whether estimates were published under this version.",
        },
    ),
    "decision_history": (
        "Each day's decision as first published, and again whenever late logs or a new design changed it.",
        {"recorded_at": "When it was published, in UTC.", **_ROW, **_ARM, **_VERDICT},
    ),
}
