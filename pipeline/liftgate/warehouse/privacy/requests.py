"""Finding a user's requests in a shadow's request log."""

import json
from pathlib import Path

from liftgate.errors import LiftgateError
from liftgate.logs.ids import as_uuid
from liftgate.logs.values import as_id


def request_ids(path: Path, user_id: str) -> set[str]:
    found, number, uuid = set[str](), 0, as_uuid(user_id)
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):  # noqa: B007 (the error names it)
                row = json.loads(line) if line.strip(b"\xef\xbb\xbf \t\r\n") else {}
                if (user := as_id(row.get("user_id"))) and (user == user_id or (uuid and as_uuid(user) == uuid)):
                    found |= {str(row["request_id"]), as_id(row["request_id"]) or ""}
    except OSError as error:
        raise LiftgateError(f"--requests {path}: cannot be read ({error.strerror}).") from None
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise LiftgateError(
            f"{path}, line {number}: is not a request. Write one object a line, with request_id and user_id."
        ) from None
    return found
