"""What a log of calls has said in its `status`, in the few classes that a check needs."""

OK, FAILED, NO_STATUS = "ok", "failed", "(no status)"
SUCCESS_WORDS = (
    *("success", "successful", "succeeded", "completed", "complete", "done", "finished", "passed", "true", "stop"),
    *("end_turn", "status_code_ok", "unset", "200", "201", "202", "204", "200 ok"),
)
"""These are never taken for a success, but one that counts as a failure is probably missing from `ok_values`."""


def names_of(log: str) -> str:
    """Return the key under which a log's statuses are among the logged names."""
    return f"{log}.status"
