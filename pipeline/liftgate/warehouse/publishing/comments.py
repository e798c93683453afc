"""The comment on every published table and column."""

_ROW = {
    "experiment": "The experiment: its design file's name.",
    "as_of": "The day whose end is the last instant that this row sees, in the design's time zone.",
}
_ARM = {"arm": "The treatment arm that is compared with the control."}
_TEST = {
    "diff": "Treatment less control, after CUPED.",
    "ci_low": "Lower bound of the interval of diff, at 1 - alpha (alpha / k for the primary of k treatments).",
    "ci_high": "Upper bound of that interval.",
    "p_value": "Two-sided p-value of diff against 0, not corrected for the number of arms.",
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
    "control_units": "Users in the control with a session that counts.",
    "treatment_units": "Users in this arm with a session that counts.",
    "primary_metric": "The metric that the following columns estimate. They are null when the test is invalid.",
    **_TEST,
}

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
            "metric": "The metric's name in the design.",
            "role": "primary, guardrail or secondary.",
            "control_value": "The metric in the control, before CUPED.",
            "treatment_value": "The metric in this arm, before CUPED.",
            "raw_diff": "Treatment less control, before CUPED.",
            "raw_se": "Standard error of raw_diff, clustered by user.",
            "se": "Standard error of diff, clustered by user.",
            **_TEST,
            "lift": "diff over the absolute control value. Null when that is 0.",
            "lift_ci_low": "Lower bound of the interval of lift.",
            "lift_ci_high": "Upper bound of the interval of lift.",
            "verdict": "pass, fail or inconclusive for a guardrail; otherwise better, worse or inconclusive.",
            "note": "Why a figure is null, or what to know when reading it.",
        },
    ),
    "health_checks": (
        "One row per experiment, day and health check.",
        {
            **_ROW,
            "check_name": "The check.",
            "status": "pass, warn, hold (nothing ships) or fail (the test is invalid).",
            "value": "The check's figure, where it has one: p for srm and carryover, days for log_gaps, else a share.",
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
            "hypothesis": "As in the design.",
            "start_day": "The design's start.",
            "end_day": "The design's end.",
            "final_day": "The first day on which every session has had its whole window.",
            "problem": "Why the design could not be read. Its rows in other tables are then those of an earlier run.",
        },
    ),
    "decision_history": (
        "Each day's decision as first published, and again whenever late logs or a new design changed it.",
        {"recorded_at": "When it was published, in UTC.", **_ROW, **_ARM, **_VERDICT},
    ),
}
