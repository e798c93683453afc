"""What every DuckDB connection shares."""

from liftgate.errors import LiftgateError
from liftgate.sql import first_line

OFFLINE = {"autoinstall_known_extensions": "false"}


def out_of_room(error: Exception) -> LiftgateError:
    return LiftgateError(
        f"The run stopped: {first_line(error)}\n"
        "Free disk space, or raise memory_limit in liftgate.yaml, and run again. "
        "If neither is short, delete .liftgate/, which the next run rebuilds."
    )
