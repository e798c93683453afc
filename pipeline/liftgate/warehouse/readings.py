"""How the files of each log are read, and what is kept on record of that."""

import json

import pyarrow as pa

from liftgate.design.digests import digest
from liftgate.design.project import Project
from liftgate.design.settings import COUNTING_KEYS
from liftgate.ingest.typed_rows import Reading
from liftgate.logs.forgotten import forgotten_hashes

FILES_SCHEMA = pa.schema(
    {"log": pa.string(), "file_id": pa.int32()}
    | dict.fromkeys(("label", "stamp", "checksum", "read_as"), pa.string())
    | {"columns": pa.list_(pa.string())}
)


def reading_of(project: Project, log: str) -> Reading:
    # A call joins nothing without its turn, and only its further columns can hold text.
    is_call = log.endswith("_calls")
    forgotten = forgotten_hashes(project.folder, "exposures" if is_call else log)
    arguments = project.argument_names if log == "tool_calls" else []
    units = project.unit_columns if log == "exposures" else []
    attributes = project.attribute_columns(log)
    return Reading(log, project.settings.of_log(log), attributes, forgotten, arguments, units, by_user_only=is_call)


def read_as(reading: Reading) -> str:
    """A file that was read in another way is read again."""
    settings = reading.settings.model_dump(exclude={"path", "database", *COUNTING_KEYS})
    return json.dumps([settings, reading.attributes, reading.arguments, reading.units, digest(reading.forgotten)])
