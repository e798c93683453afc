"""The methods behind a page, in a sentence or two each."""

EVERYWHERE = {
    "Interval": "The range in which the true change very likely lies. A decision rests on it, and not on the estimate.",
    "Primary metric": "The metric that must improve.",
    "Guardrail": "A metric that may get worse only up to a limit. It passes when its whole interval is within that.",
    "Secondary metric": "It decides nothing. It is called better or worse only if it stands out among all of them.",
    "Held": "A health check doubts the result, so nothing ships until that is settled.",
    "Points": "A difference between two percentages. From 60% to 63% is 3 points.",
}
LIVE = {
    "Looks": "The intervals allow for the results being read again and again, so you can act when they are clear.",
}
CUPED = {
    "Users' history (CUPED)": "What users did before the test explains some of the noise, so that part is taken out.",
}
TRIALS = {
    "Trial": "One run of the agent on one case.",
    "Regression": "A case on which the candidate scores lower, fails more or breaks more contracts. One may be chance.",
    "Flaky": "A case that both passed and failed in one arm.",
}


def terms(kind: str | None, *, is_adjusted: bool) -> list[tuple[str, str]]:
    own = LIVE if kind in ("online", "canary") else TRIALS
    return list((EVERYWHERE | own | (CUPED if is_adjusted else {})).items())
