"""One experiment's published results, less all that is about a single user."""

import json
from typing import Any

import pyarrow as pa

from liftgate.decide.registration import registered
from liftgate.decide.wording import listed
from liftgate.design.basis import SETTINGS_PARTS, basis
from liftgate.design.project import Folder, Project
from liftgate.errors import LiftgateError
from liftgate.logs.archives import archive_path, read_parquet
from liftgate.sql import literal
from liftgate.tables.unit_ids import NAMING
from liftgate.warehouse.publishing.reader import open_published
from liftgate.warehouse.result_tables import RESULT_TABLES
from liftgate.warehouse.working import fetch_arrow


def _without_unit_ids(table: str, *texts: str) -> str:
    cleaned = (f"regexp_replace({text}, {literal(NAMING)}, '', 'g') as {text}" for text in texts)
    return f"select * replace ({', '.join(cleaned)}) from {table}"


# `forget` and `expire` do not reach an archive. A shadow's cases are its users' requests.
NO_SHADOWS = "where experiment in (select experiment from experiments where kind != 'shadow')"
SELECTIONS = {
    "case_results": f"select * exclude (input, expected_output, output, rationale) from case_results {NO_SHADOWS}",
    "case_comparisons": f"""
        select * exclude (input, expected_output, control_trial, treatment_trial) from case_comparisons {NO_SHADOWS}""",
    "regressions": f"from regressions {NO_SHADOWS}",
    "segment_results": "select * from segment_results where control_units + treatment_units > 1",
    "decisions": _without_unit_ids("decisions", "reason", "finding", "cause", "next_step", "caveats"),
    "health_checks": _without_unit_ids("health_checks", "detail"),
}


def published_tables(folder: Folder, name: str) -> dict[str, pa.Table]:
    with open_published(folder) as connection:
        return {
            table: fetch_arrow(
                connection, f"from ({SELECTIONS.get(table, f'from {table}')}) where experiment = {literal(name)}"
            )
            for table in ("experiments", *RESULT_TABLES.values())
        }


def changed_parts(project: Project, name: str, published: dict[str, Any]) -> list[str]:
    """What differs between a design and the row of `experiments` that was published for it."""
    now, then = json.loads(registered(project.designs[name])), json.loads(published["registered"] or "{}")
    changed = [f"its `{key}`" for key, value in then.items() if now.get(key) != value]
    now = basis(project, name)
    # An archive of results that format 1 published has no basis.
    then = json.loads(published["basis"]) if published.get("basis") else now
    return changed + [part for part in then | now if part not in SETTINGS_PARTS and then.get(part) != now.get(part)]


def require_as_archived(project: Project, name: str) -> None:
    """An archived decision must not pass for one about another design or variant."""
    (archived,) = read_parquet(archive_path(project.folder, name) / "experiments.parquet").to_pylist()
    if changed := changed_parts(project, name, archived):
        raise LiftgateError(
            f"{name} is archived, but {listed(changed)} changed since. Change that back, or run "
            f"`liftgate archive {name} --undo` to decide it again from the logs."
        )
