"""A turn's text on its way to the transcripts log. What cannot be redacted is never written."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from liftgate.agent.redaction.filtering import FilterFailure, PrivacyFilter, snapshot
from liftgate.design.secrets import SHORT_SECRET_NAME, secret_values
from liftgate.errors import LiftgateError
from liftgate.logs.values import as_id

Row = dict[str, Any]
# A filter that is broken may take seconds to fail each time.
MOST_FAILURES_IN_A_ROW = 3


def checked_patterns(patterns: Sequence[str]) -> list[str]:
    listed = [patterns] if isinstance(patterns, str) else list(patterns)
    for pattern in listed:
        try:
            re.compile(pattern)
        except re.error as error:
            raise LiftgateError(f"redact: {pattern} is not a regular expression ({error}).") from None
    return listed


def unredacted(columns: Mapping[str, Any]) -> Row:
    """A quick copy, for `TranscriptFilter.redacted`. Raises FilterFailure for what is not plain data."""
    kept = {name: columns.get(name) for name in ("invocation_id", "ts", "user_id")}
    return kept | {"texts": snapshot({name: value for name, value in columns.items() if name not in kept})}


def _written(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


class TranscriptFilter:
    """Close it after use. Its process starts with the first row."""

    def __init__(self, patterns: Sequence[str]) -> None:
        variables = dict(os.environ)
        self._filter = PrivacyFilter(patterns, secret_values(variables, *filter(SHORT_SECRET_NAME.search, variables)))
        self._failures: list[FilterFailure] = []

    def redacted(self, row: Row) -> Row:
        """Raises FilterFailure. The user's id is taken out of the text, and is not logged."""
        if len(self._failures) >= MOST_FAILURES_IN_A_ROW:
            raise self._failures[-1]
        try:
            texts = self._filter.call("clean", row["texts"], as_id(row["user_id"]))
        except FilterFailure as failure:
            if not failure.is_of_the_data:
                self._failures.append(failure)
            raise
        self._failures.clear()
        written = {name: _written(value) for name, value in texts.items()}
        return written | {"invocation_id": row["invocation_id"], "ts": row["ts"]}

    def text(self, value: object, user_id: object) -> str:
        """Redact one value, for a caller that stops at the first FilterFailure and may try again later."""
        return str(_written(self._filter.clean(value, as_id(user_id))))

    def close(self) -> None:
        self._filter.close()
