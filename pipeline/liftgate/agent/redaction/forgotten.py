"""Keeping the later transcripts of forgotten users out of a service's log."""

import logging
import os
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from liftgate.agent.places import place_of
from liftgate.design.outside_sources import is_remote
from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.forgotten import USER, ForgottenIds
from liftgate.logs.records import TURN
from liftgate.logs.values import as_id

Logged = tuple[str, dict[str, Any]]
"""It is a row, after the name of its log."""
REMEMBERED_TURNS = 20_000


class ForgottenTranscripts:
    """It reads files or a store, so only the thread that flushes may use it. `project` is as the Logger takes it."""

    def __init__(self, project: str | os.PathLike[str] | None) -> None:
        place = place_of(project)
        self._place = place if is_remote(place) else Folder.locate(Path(place))
        self._forgotten, self._has_warned = ForgottenIds(), False
        # A transcript need not name its user, and its turn's exposure may have gone with an earlier batch.
        self._users = OrderedDict[str, object]()

    def left_out_of(self, batch: Sequence[Logged]) -> list[Logged]:
        """Return the batch without the transcripts of forgotten users and turns."""
        for log, row in batch:
            if log == "exposures" and (turn := _id(row, "invocation_id")):
                self._users[turn] = _id(row, "user_id")
        if any(log == "transcripts" for log, _ in batch):
            self._refresh()
        kept = [(log, row) for log, row in batch if log != "transcripts" or not self._is_forgotten(row)]
        while len(self._users) > REMEMBERED_TURNS:
            self._users.popitem(last=False)
        return kept

    def _is_forgotten(self, row: dict[str, Any]) -> bool:
        turn = _id(row, "invocation_id")
        users = _id(row, "user_id"), self._users.get(turn or "")
        return self._forgotten.has(TURN, turn) or any(self._forgotten.has(USER, user) for user in users)

    def _refresh(self) -> None:
        """Other users' transcripts must not be lost to an outage, so those known so far then have to do."""
        try:
            self._forgotten.refresh(self._place)
        except (LiftgateError, OSError, pa.ArrowException, TypeError) as error:
            if not self._has_warned:
                logging.getLogger("liftgate").warning("Liftgate cannot tell which users were forgotten: %s", error)
            self._has_warned = True


def _id(row: dict[str, Any], name: str) -> str | None:
    try:
        return as_id(row.get(name))
    except Exception:
        # A service can pass any object. The Logger drops such a row, and says why.
        return None
