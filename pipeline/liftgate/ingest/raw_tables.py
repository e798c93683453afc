"""The columns of the raw tables. A column that is added to LOG_COLUMNS is stored with no change here."""

from liftgate.design.log_columns import FACT_LOGS, LOG_COLUMNS

SQL_TYPES = {"text": "varchar", "name": "varchar", "number": "double", "count": "bigint", "time": "bigint"}
EVERY_ROW = {"file_id": "int", "problem": "varchar", "example": "varchar", "ts_us": "bigint", "slot": "int"}
DERIVED = {
    "user_key": "bigint",
    "session_key": "bigint",
    "invocation_key": "bigint",
    # The user's id as it was logged, if that is not its usual spelling.
    "user_spelling": "varchar",
    "row_key": "bigint",
    "is_ok": "boolean",
    "attributes": "varchar[]",
    "arguments": "double[]",
    # For each column that a design takes as its unit: the id in its usual spelling, then as it was logged.
    "unit_ids": "varchar[]",
    # The name and a hash of each further column, by which a unit that the design does not name is noticed.
    "traits": "varchar",
    # Every further column, as a JSON object of texts.
    "further": "varchar",
    # Only of a call that names its user or its session. Any other has the id of its turn.
    "own_invocation_id": "varchar",
    "logged_status": "varchar",
}
# Only analysts read these, so copies of a row that differ in them do not conflict.
SHOWN = {
    "model_calls": ("call_id", "own_invocation_id", "logged_status", "further"),
    "tool_calls": ("call_id", "own_invocation_id", "further"),
    "outcomes": ("event_id", "session_id", "further"),
    **dict.fromkeys(("exposures", "trials", "scores", "transcripts", *FACT_LOGS), ("further",)),
}
# These place a call whose invocation id joins no turn, and a score of a whole session.
CALL_OWNERS = ("user_key", "session_key")
# The rest of the logged columns follow these. The order breaks ties between copies of a row, so it must not change.
LEADING = {
    "exposures": ("user_key", "user_spelling", "session_key", "invocation_key", "unit_ids", "traits"),
    "model_calls": ("invocation_key", "row_key", *CALL_OWNERS, "model_version", "is_ok"),
    "tool_calls": ("invocation_key", "row_key", *CALL_OWNERS, "is_ok", "tool", "arguments"),
    "outcomes": ("user_key", "row_key", "session_key"),
    "trials": ("row_key", "invocation_key", "is_ok"),
    "scores": ("invocation_key", *CALL_OWNERS),
    "assignments": ("user_key",),
    "attributes": ("user_key",),
    "transcripts": ("invocation_key",),
}
# To save space, these are stored only as the key or the flag that is derived from them.
NOT_STORED = {
    "exposures": ("user_id",),
    "model_calls": ("invocation_id", "call_id", "user_id", "session_id"),
    "tool_calls": ("invocation_id", "call_id", "user_id", "session_id"),
    "outcomes": ("user_id", "session_id", "event_id"),
    "trials": (),
    "scores": ("invocation_id", "user_id", "session_id"),
    "assignments": ("user_id",),
    "attributes": ("user_id",),
    "transcripts": (),
}
# Ids and their keys are close to random, so compressing them would take most of a first run's reading and save little.
RANDOM = (
    *("session_key", "invocation_key", "row_key"),
    *("user_spelling", "session_id", "invocation_id", "call_id", "event_id"),
)
UNCOMPRESSED = "using compression uncompressed"
# With row_key, this column identifies a row that may be delivered twice.
OWNERS = {"model_calls": "invocation_key", "tool_calls": "invocation_key", "outcomes": "user_key"}


def own_columns(log: str) -> dict[str, str]:
    """The name and the SQL type of each column that the log's raw table has besides those of EVERY_ROW."""
    left_out = ("ts", *NOT_STORED[log])
    types = DERIVED | {name: SQL_TYPES[kind] for name, kind in LOG_COLUMNS[log].items()}
    logged = (name for name in LOG_COLUMNS[log] if name not in left_out)
    # `attributes` holds the further columns that designs read, as text.
    further = () if log == "transcripts" else ("attributes",)
    return {name: types[name] for name in (*LEADING[log], *logged, *further, *SHOWN.get(log, ()))}


def kept_columns(log: str) -> list[str]:
    """Return the columns that each copy of a row keeps, besides its keys and its time."""
    keys = (OWNERS[log], "row_key", *(CALL_OWNERS if log.endswith("_calls") else ()))
    return [name for name in own_columns(log) if name not in keys]


def value_columns(log: str) -> list[str]:
    """Return the columns in which two copies of one row can conflict."""
    return [name for name in kept_columns(log) if name not in SHOWN[log]]


def create_raw_tables() -> str:
    statements = []
    for log in LOG_COLUMNS:
        types = EVERY_ROW | own_columns(log)
        # Most calls name no session.
        random = set(RANDOM).difference(CALL_OWNERS if log.endswith("_calls") else ())
        columns = (f"{name} {type_} {UNCOMPRESSED if name in random else ''}" for name, type_ in types.items())
        statements.append(f"create table raw.{log} ({', '.join(columns)});")
    return "\n".join(statements)
