"""What can become of a logged row. dbt_project/macros/fates.sql decides which applies."""

FATES = {
    "counted": "They count.",
    "still_open": "Their session's window has not closed yet.",
    "unusable": "They cannot be read. The table data_quality says why.",
    "repeat": "They repeat another row.",
    "conflicting_copy": "They have an earlier row's id, but other values.",
    "excluded": "The design or the settings leave them out, or their session started after the end.",
    "before_exposure": "They are stamped before their session began.",
    "after_window": "They came after their session's window had closed.",
    "other_user": "They name a session of the test, but another user.",
    "unknown_session": "They name a user of the test, but a session that no exposure has.",
    "unknown_turn": "They are calls that join no turn and no trial, so they may be any arm's.",
    "not_in_test": "They belong to other users or other tests.",
}
DOUBTFUL = {
    "conflicting_copy": (
        "If they are separate rows, give each its own id. If they are versions of one row, set `copies` to latest or "
        "earliest under logs.{log} in liftgate.yaml."
    ),
    "before_exposure": (
        "If the clocks differ a little, set `clock_skew`, such as 30s, under logs.outcomes in liftgate.yaml. "
        "If they differ by hours, set that log's `timezone`."
    ),
    "after_window": (
        "Lengthen `outcome_window`, and say why in `amended`. Or set `session_gap`, if users come back under an old "
        "session id."
    ),
    "other_user": "If user ids change at sign-in, set `join: session` under logs.outcomes in liftgate.yaml.",
    "unknown_session": (
        "Log the same session id in both logs. Or join by user alone, with `computed: {{session_id: 'null'}}` "
        "under logs.outcomes in liftgate.yaml."
    ),
}
"""The fates of rows that seem to belong to the test but do not count, each with what settles it."""
DOUBTFUL_CALLS = {
    "before_exposure": "Log each turn's exposure before its first call, or give them their turn's invocation_id.",
    "other_user": "Log the turn's user_id on them, or set `computed: {{user_id: 'null'}}` under logs.{log}.",
    "unknown_session": "Log the turn's session_id on them, or set `computed: {{session_id: 'null'}}` under logs.{log}.",
}
"""What settles a sub-agent's calls."""
