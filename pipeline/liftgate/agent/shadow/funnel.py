"""A shadow's counts and its stop, which all its processes share through the log."""

import logging
import threading
from collections import Counter
from datetime import UTC, datetime

from liftgate.design.project import Folder, load_project
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.records import ShadowCount, append_records, read_records, record_files

_warnings = logging.getLogger("liftgate")


def record_failed_start(folder: Folder, name: str, reason: str) -> None:
    """Not a lasting stop: the shadow goes on in a process that starts after the cause is fixed."""
    design, now = load_project(folder).design(name, ShadowDesign), datetime.now(UTC)
    if design.start <= now.date() <= design.end:
        append_records(folder, [ShadowCount(now, design.logged_as, design.arrangement, "not_started", 1, reason)])


class Funnel:
    def __init__(self, folder: Folder, design: ShadowDesign) -> None:
        self.folder, self.design = folder, design
        self._new, self._logged = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        self._counting, self._saving, self._files_read = threading.Lock(), threading.Lock(), set[object]()
        self.stopped: str | None = None
        self._load()

    def add(self, stage: str, amount: float = 1, detail: str = "") -> None:
        with self._counting:
            self._new[stage, detail] += amount  # type: ignore[assignment]

    def add_incomparable(self, field: str) -> None:
        if not self.total("incomparable", field):
            _warnings.warning(
                "The shadow %s leaves out requests whose %s cannot be compared with the design's values.",
                self.design.logged_as,
                field,
            )
        self.add("incomparable", 1, field)

    def total(self, stage: str, detail: str = "") -> float:
        return self._logged[stage, detail] + self._new[stage, detail]

    def stage_total(self, stage: str) -> float:
        """Over all of its details."""
        return sum(amount for (name, _), amount in (self._logged + self._new).items() if name == stage)

    def stop(self, reason: str) -> None:
        if not self.stopped:
            self.stopped = reason
            self.add("stop", 1, reason)
            _warnings.warning("The shadow %s has stopped. %s", self.design.logged_as, reason)

    def check_budget(self) -> None:
        """Not a lasting stop: raising the budget lets the shadow go on."""
        if (most := self.design.max_cost_usd) and self.total("usd") >= most and not self.stopped:
            self.stopped = f"Its budget of {most:g} USD is spent."
            self.add("out_of_budget", 1, self.stopped)

    def save(self) -> None:
        with self._saving:
            new, key = self._new.copy(), (datetime.now(UTC), self.design.logged_as, self.design.arrangement)
            counts = [ShadowCount(*key, stage, amount, detail) for (stage, detail), amount in new.items() if amount]
            append_records(self.folder, counts)
            self._load()
            with self._counting:
                self._new.subtract(new)
            self.check_budget()

    def _load(self) -> None:
        files = [path for path in record_files(self.folder, ShadowCount) if path not in self._files_read]
        for row in read_records(self.folder, ShadowCount, files):
            still_counts = row.setup == self.design.arrangement or row.stage in ("usd", "lines")
            if row.experiment == self.design.logged_as and still_counts:
                self._logged[row.stage, row.detail] += row.amount  # type: ignore[assignment]
                self.stopped = self.stopped or (row.detail if row.stage == "stop" else None)
        self._files_read.update(files)
