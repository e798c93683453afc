"""The one list of health checks. The functions that run them register in decide/checks.py.

The list stands here so that a design's `accept` can be validated, and a check named, without loading the statistics.
"""

from dataclasses import KW_ONLY, dataclass

from liftgate.design.contracts import PAST_VIOLATIONS, UNCHECKED_TURNS, UNKNOWN_USAGE
from liftgate.design.fields import KeyProblem, choices

Kinds = tuple[str, ...]

ONLINE, CANARY, OFFLINE, SHADOW = ("online",), ("canary",), ("offline",), ("shadow",)
LIVE, TRIALS = ONLINE + CANARY, OFFLINE + SHADOW
EVERY_KIND = LIVE + TRIALS


@dataclass(frozen=True)
class Check:
    title: str
    meaning: str
    """What it makes sure of."""
    kinds: Kinds
    _: KW_ONLY
    can_accept: bool | Kinds = False
    """Whether `accept` can set it aside, or for which kinds of design."""
    reads_effects: bool = False
    """Its detail has effects, which an invalid test withholds. Such checks come last."""

    def is_acceptable_for(self, kind: str) -> bool:
        return kind in (self.kinds if self.can_accept is True else self.can_accept or ())


CHECKS = {
    "unscored_trials": Check("Unscored trials", "Every trial has a usable score.", TRIALS),
    "unpaired_cases": Check("Missing cases", "Every case ran in every arm.", TRIALS),
    "failed_trials": Check("Failed trials", "Trials that crashed or timed out do not hide a fault.", TRIALS),
    "empty_answers": Check(
        "Empty answers", "No candidate gives an empty answer more often than the baseline.", TRIALS, can_accept=True
    ),
    "weak_baseline": Check("Weak baseline", "The baseline works well enough to compare with.", TRIALS, can_accept=True),
    "case_fields": Check("Fields of the cases", "The cases have the fields that the design reads.", TRIALS),
    "stale_variants": Check("Outdated trials", "No variant changed after its trials ran.", TRIALS),
    "stale_logs": Check("Fresh logs", "A canary's logs reach its newest look.", CANARY),
    "srm": Check(
        "Split of users", "Users split between the arms as planned. If not, one arm has probably lost some.", LIVE
    ),
    "crossover": Check("Users in two arms", "Each user is served only their own arm.", LIVE, can_accept=True),
    "assignment": Check("Assignment", "Users are in the arm that the salt and the design give them.", LIVE),
    "model_drift": Check("Model versions", "The arms ran on the same mix of model versions.", ONLINE),
    "join_rate": Check(
        "Logs that join",
        "The needed logs are there, their ids match, and they have what the design names.",
        EVERY_KIND,
        can_accept=LIVE,
    ),
    "rejected_rows": Check("Unusable rows", "The rows of the needed logs can be read.", EVERY_KIND),
    "future_rows": Check("Rows from the future", "No trial or score is dated after now.", TRIALS),
    "conflicting_copies": Check("Conflicting rows", "Rows with one id agree with each other.", TRIALS),
    "behaviour_shift": Check("Behaviour", "The arms use their tools and models alike.", TRIALS, can_accept=SHADOW),
    "unanswered_turns": Check(
        "Unanswered turns", "No treatment leaves more turns without an answer.", LIVE, can_accept=True
    ),
    "clock_offset": Check(
        "Timing of turns", "Latencies are timed in one zone, and to the same point in every arm.", LIVE, can_accept=True
    ),
    "log_gaps": Check("Gaps in the logs", "No needed log has a missing day or folder.", LIVE, can_accept=True),
    "unit": Check("Unit of assignment", "Arms were assigned by the unit that the design names.", LIVE, can_accept=True),
    "selection": Check(
        "Selected users", "The design's filters choose a like share of each arm.", LIVE, can_accept=True
    ),
    "grading": Check(
        "Graded sample", "The arms are graded at one rate, and labelled at random.", LIVE, can_accept=True
    ),
    "unchecked_judge": Check(
        "Unchecked judge", "Trusted labels correct each model whose grades decide.", EVERY_KIND, can_accept=LIVE
    ),
    "design_changed": Check(
        "Changed design", "The design has not changed since its first results were seen.", EVERY_KIND
    ),
    "carryover": Check("Earlier tests", "Who is in which arm has nothing to do with other recent tests.", ONLINE),
    "prior_imbalance": Check("Alike beforehand", "The arms' users were alike before the test.", ONLINE),
    "shadow_stopped": Check("Stopped shadow", "The shadow ran without a stop.", SHADOW),
    "shadow_funnel": Check("Shadow's sample", "The shadow ran on the sample that it declared.", SHADOW),
    "novelty": Check(
        "Lasting effect",
        "The effect is alike on users' first day and later, and has not reversed with time or with a larger share.",
        ONLINE,
        can_accept=True,
        reads_effects=True,
    ),
    "interaction": Check(
        "Other tests",
        "The arms of no other live test change this one's effect.",
        ONLINE,
        can_accept=True,
        reads_effects=True,
    ),
    "loose_limits": Check(
        "Loose limits",
        "No guardrail's limit looks like a percentage where a fraction was meant.",
        EVERY_KIND,
        can_accept=True,
        reads_effects=True,
    ),
    "early_harm": Check("Early harm", "Sessions that are still open show no plain harm.", ONLINE, reads_effects=True),
    "lost_rows": Check(
        "Rows not counted",
        "The result does not rest on rows that could not be counted.",
        EVERY_KIND,
        can_accept=True,
        reads_effects=True,
    ),
    "denominator_shift": Check(
        "Changed denominator",
        "A rate did not improve only because its denominator changed.",
        LIVE,
        can_accept=True,
        reads_effects=True,
    ),
    "log_form": Check(
        "Logs of one form",
        "The result does not rest on a difference in how the arms are logged.",
        LIVE,
        can_accept=True,
        reads_effects=True,
    ),
    "dominant_unit": Check(
        "One heavy user", "No single user makes up a large share of an arm.", LIVE, can_accept=True, reads_effects=True
    ),
}
VANISHED, EMPTY = FORM_KEYS = "one_sided_event", "missing_values"
"""Keys of `accept` for two of the differences that `log_form` finds. Each leaves the others in force."""
RETRIES, EARLIER_ATTEMPTS = TRIAL_KEYS = "retries", "earlier_attempts"
"""Keys of `accept` for one finding of `failed_trials`, and for the stricter test of a repeated attempt."""


def title_of(check: str, *, quoted: bool = False) -> str:
    """Return the plain name, and then the one that designs and tables use."""
    quote = '"' if quoted else ""
    return f"{quote}{CHECKS[check].title}{quote} ({check})" if check in CHECKS else check


def require_acceptable(kind: str, accept: dict[str, str]) -> None:
    known = [name for name, check in CHECKS.items() if check.is_acceptable_for(kind)]
    known += [UNKNOWN_USAGE, PAST_VIOLATIONS, *((UNCHECKED_TURNS, *FORM_KEYS) if kind in LIVE else TRIAL_KEYS)]
    if unknown := next((name for name in accept if name not in known), None):
        raise KeyProblem(("accept", unknown), f"cannot be accepted. {choices(unknown, known)}")
