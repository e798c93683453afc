"""The comments on the tables about evaluation runs and the lifecycle of variants."""

_RECORD = {"recorded_at": "When it was logged, in UTC.", "experiment": "The experiment: its design file's name."}
_PROBED = {**_RECORD, "arm": "The variant that was put to the test.", "variant_digest": "Its digest then."}
_VERSION = {
    "agent": "The variant file's `agent`, or default.",
    "variant": "The file's name.",
    "digest": "Of its content.",
}
_STEP = {
    "replaces": "The digest that was active.",
    "proposal": "The proposal's number.",
    "person": "Who decided.",
    "note": "Their reason.",
}
_STAGE = "the first of reject, ship, collecting, inconclusive, invalid and not run that any says, or missing."

RUNNER_COMMENTS: dict[str, tuple[str, dict[str, str]]] = {
    "eval_runs": (
        "One row per `liftgate eval`.",
        {
            **_RECORD,
            "run_id": "The run's id.",
            "status": "running, completed or failed.",
            "detail": "What it did, or why it failed.",
            "epoch": "Rises with each fresh start in the project.",
            "files": "The digests of the golden set and of the agent's and the grader's modules, as JSON.",
            "runs": "Trials that it ran.",
            "runs_reused": "Trials that it took from other experiments.",
            "runs_saved": "Those, plus the trials that stopping early made needless.",
            "cost_usd": "Of the agent and the judge. Null when a call's cost is not known.",
            "saved_usd": "runs_saved at this run's mean cost.",
        },
    ),
    "mutation_results": (
        "One row per `liftgate mutate` and mutant.",
        {
            **_PROBED,
            "mutant": "The kind of change.",
            "change": "The change in words.",
            "original_score": "The variant's mean score.",
            "mutant_score": "The mutant's mean score.",
            "p_value": "By permuting trials within cases.",
            "is_killed": "Whether the mutant is clearly worse.",
        },
    ),
    "relation_results": (
        "One row per `liftgate relations` and relation.",
        {
            **_PROBED,
            "relation": "permutation, perturbation, composition, or one of the design's.",
            "cases": "Changed inputs that were run.",
            "violation_rate": "The share whose answer breaks the relation.",
            "ci_low": "Lower bound of its 95% interval.",
            "ci_high": "Upper bound of that interval.",
            "self_disagreement": "The share on which two runs of the unchanged input disagree.",
            "verdict": "violated when clearly above that, else within noise, or holds when there is no violation.",
            "example_case": "A case that breaks it, though the agent is steady on it.",
        },
    ),
    "variant_history": (
        "One row per event in the life of a variant, oldest first.",
        {
            **_RECORD,
            **_VERSION,
            **_STEP,
            "event": "snapshot, adopt, propose, approve, decline or rollback.",
            "content": "A snapshot's configuration, as JSON.",
        },
    ),
    "variants": (
        "One row per version of a variant.",
        {
            **_VERSION,
            "status": "CANDIDATE, ACTIVE or ARCHIVED. Each agent has one that is ACTIVE.",
            "created_at": "When it was first seen, in UTC.",
            "content": "Its configuration, as JSON.",
        },
    ),
    "proposals": (
        "One row per proposal to make a version active.",
        {
            **_VERSION,
            **_STEP,
            "experiment": "The experiment whose `ship` opened it.",
            "evidence": "That decision's reason.",
            "status": "open, approved, declined, or superseded when another version became active.",
            "stages": "The variant's result at each stage, as in variant_status.",
        },
    ),
    "variant_status": (
        "One row per version of a variant: how far it has come.",
        {
            **_VERSION,
            "status": "CANDIDATE, ACTIVE or ARCHIVED.",
            "is_current": "Whether its file still has this content.",
            "golden_set": f"Of its golden sets: {_STAGE}",
            "shadow": f"Of its shadows: {_STAGE}",
            "live": f"Of its live tests: {_STAGE}",
            "missing": "The stages of require_stages, or else of all three, at which it does not ship yet.",
            "proposal": "The number of its open proposal.",
            "next_step": "What to do with it.",
        },
    ),
    "variant_evidence": (
        "One row per version of a variant and treatment arm that has its digest, or else its name.",
        {
            "variant": _VERSION["variant"],
            "digest": _VERSION["digest"],
            "stage": "golden_set, shadow or live.",
            "experiment": _RECORD["experiment"],
            "arm": "The arm that ran or served it.",
            "baseline": "The variant that it was compared with, where that is known.",
            "as_of": "The day of the newest decision.",
            "decision": "That decision, or not run.",
            "reason": "Its reason, or how to run it.",
            "discounted": "Why it does not count for this version. Null when it counts.",
        },
    ),
}
