"""The one table that says what is stale. A step is stale unless its row has the digest of its inputs of today."""

from collections.abc import Mapping

from liftgate.warehouse.working import Connection

LAYOUT = "layout"
"""The models' tables can be added to. Its inputs are the code, and the settings that shape every table."""
MODELS = "models"
"""The models and the summaries have absorbed the plan and every file."""
PART = "part"
"""A scope or an analysis. Each has a row, which also has its first stale day."""
RESULT_TABLES, RESULTS_OF, EXTRACTS = "result tables", "results of ", "extracts"


def digest_of(connection: Connection, step: str) -> str | None:
    found = connection.execute("select digest from state.steps where step = ?", [step]).fetchall()
    return found[0][0] if found else None


def digests_under(connection: Connection, prefix: str) -> dict[str, str]:
    found = connection.execute("select step, digest from state.steps where starts_with(step, ?)", [prefix]).fetchall()
    return {step.removeprefix(prefix): digest for step, digest in found}


def mark_stale(connection: Connection, *steps: str) -> None:
    connection.execute("delete from state.steps where step in (select unnest(?::varchar[]))", [steps])


def mark_done(connection: Connection, digests: Mapping[str, str]) -> None:
    mark_stale(connection, *digests)
    rows = "insert into state.steps (step, digest) select unnest(?), unnest(?)"
    connection.execute(rows, [[*digests], [*digests.values()]])
