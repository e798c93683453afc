"""Storing a shadow's pairs, but none of a user who has been forgotten."""

import threading
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from liftgate.agent.logger import Logger
from liftgate.agent.shadow.process import Row
from liftgate.agent.shadow.sampling import pair_key
from liftgate.design.log_columns import CALL_COLUMNS
from liftgate.design.project import Folder
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.forgotten import USER, ForgottenIds

MOST_WAITING_ROWS = 10_000


@dataclass
class Invocation:
    """One arm's run of a request. Its id is new, so that no row joins a live turn."""

    user_id: str | None
    ts: datetime
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    steps: dict[str, int] = field(default_factory=lambda: dict.fromkeys(CALL_COLUMNS, 0))


class ForgottenUsers:
    """Each look reads the files that `forget` has added since the last, so no service's thread may use it."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._ids, self._reading = folder, ForgottenIds(), threading.Lock()

    def among(self, *user_ids: str | None) -> set[str]:
        with self._reading:
            self._ids.refresh(self._folder)
            return {user for user in filter(None, user_ids) if self._ids.has(USER, user)}


class PairLog:
    """Rows wait here until `flush`, which leaves out the users who were forgotten meanwhile."""

    def __init__(self, folder: Folder, design: ShadowDesign) -> None:
        self.design, self.forgotten, self._logger = design, ForgottenUsers(folder), Logger(folder.root)
        self._waiting: list[tuple[Invocation, str, Row]] = []
        self.adding = threading.RLock()
        """Held across both trials of a pair, so that they are written or left out together."""

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MOST_WAITING_ROWS

    def add_calls(self, invocation: Invocation, run: Row) -> None:
        for log, columns in CALL_COLUMNS.items():
            for call in run[log]:
                self._logger._warn_of_near_misses(log, call)
                step = invocation.steps[log]
                invocation.steps[log] += 1
                place = {"ts": invocation.ts + timedelta(microseconds=step), "call_id": step}
                self._add(invocation, log, {name: value for name, value in call.items() if name in columns} | place)

    def add_trial(self, invocation: Invocation, arm: str, key: str, run: Row) -> None:
        self.add_calls(invocation, run)
        design, user = self.design, invocation.user_id
        trial = {name: value for name, value in run.items() if name not in CALL_COLUMNS}
        trial |= {"experiment": design.logged_as, "arm": arm, "case_id": key, "case_digest": design.harness}
        trial |= {"ts": invocation.ts, "user_hash": user and pair_key(design.logged_as, f"user:{user}")}
        self._add(invocation, "trials", trial)

    def flush(self) -> int:
        """Returns how many pairs were left out."""
        with self.adding:
            rows, self._waiting = self._waiting, []
        gone = self.forgotten.among(*{invocation.user_id for invocation, _, _ in rows})
        for invocation, log, row in rows:
            if invocation.user_id not in gone:
                self._logger._add(log, row, invocation_id=invocation.id)
        self._logger.flush()
        return sum(log == "trials" and invocation.user_id in gone for invocation, log, _ in rows) // 2

    def close(self) -> None:
        self._logger.close()

    def _add(self, invocation: Invocation, log: str, row: Row) -> None:
        with self.adding:
            self._waiting.append((invocation, log, row))
