"""The append-only logs that Liftgate itself writes: what must outlast the working state."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.design.project import Folder
from liftgate.errors import LiftgateError
from liftgate.logs.files import parquet_files, replace_durably


@dataclass(frozen=True)
class Record:
    log: ClassVar[str]
    recorded_at: datetime
    """When it was logged, in UTC."""
    experiment: str
    """The experiment: its design file's name."""


@dataclass(frozen=True)
class DesignRecord(Record):
    """Each design as a run first published it, and again after each change."""

    recorded_at: datetime
    """When it was published, in UTC."""

    log = "design_history"
    registered: str
    """The parts of the design that may not change silently, as JSON."""
    amended: str
    """The design's reason for a change, if it gave one."""
    logged_as: str
    """The experiment's name in the logs."""
    salt: str | None
    """The salt of its assignment."""
    start: date | None
    """The design's start."""
    had_estimates: bool
    """Whether estimates were published under this version."""
    metrics: str | None = None
    """The names of a live design's metrics, as JSON."""
    follows: str | None = None
    """The experiment whose results on the same rows had been published when this design was first seen."""


@dataclass(frozen=True)
class ThemeRecord(Record):
    """A confirmed theme. A search that confirmed none has one record without a theme, which replaces earlier ones."""

    log = "themes"
    arm: str
    theme: str | None = None
    control_share: float = 0
    treatment_share: float = 0
    ci_low: float = 0
    ci_high: float = 0


@dataclass(frozen=True)
class SettingRecord(Record):
    """Each setting and price that an experiment rests on, as a run first published it, and again after each change."""

    recorded_at: datetime
    """When it was published, in UTC."""

    log = "setting_history"
    key: str
    """Such as logs.outcomes.copies, session_gap or prices.MODEL, where MODEL is the name as logged."""
    value: str
    """As text, or none. A model's prices are a list in JSON."""
    had_estimates: bool
    """Whether the experiment's estimates had been published by then."""
    first_day: date | None = None
    """Of a price: as in used_prices."""
    last_day: date | None = None
    """Of a price: as in used_prices."""
    most_input_tokens: int | None = None
    """Of a price: as in used_prices."""


@dataclass(frozen=True)
class DecisionRecord(Record):
    """Each day's decision as first published, and again whenever late logs or a new design changed it."""

    recorded_at: datetime
    """When it was published, in UTC."""

    log = "decision_history"
    as_of: date
    """The last day that this row sees, in the design's zone. Offline, the newest trial's."""
    arm: str
    """The treatment arm that is compared with the control."""
    decision: str
    """ship, reject, collecting, inconclusive or invalid."""
    reason: str
    """The deciding numbers and the next step."""


@dataclass(frozen=True)
class NoticeRecord(Record):
    """A change that the webhook was told of."""

    log = "notices"
    subject: str
    state: str
    text: str


@dataclass(frozen=True)
class ShadowCount(Record):
    """How many requests reached a stage of a shadow's funnel since the last record; or why the shadow stopped."""

    log = "shadow_counts"
    setup: str
    stage: str
    amount: float
    detail: str = ""


@dataclass(frozen=True)
class VolumeRecord(Record):
    """How many rows a finished test had in each log, as JSON, whenever that grew."""

    log = "volume_history"
    counting_digest: str
    volumes: str


@dataclass(frozen=True)
class Violation(Record):
    """An arm broke a hard contract. It names no user and no turn, so it outlasts the rows that showed it.

    `experiment` and `arm` are as logged, since a design's file can be renamed.
    """

    log = "violations"
    arm: str
    contract: str
    rules: str
    """A digest of the contract. A violation says nothing about other rules under the same name."""
    at_us: int
    """The time of the turn, or the start of the day by which it was known."""
    variant_digest: str | None
    is_erased: bool
    """Liftgate erased its rows, so they cannot be checked against other rules, and it stands under those too."""
    acceptance: str | None
    """A digest of the design's reason for accepting past violations, which was written before this one was known."""
    code_digest: str | None = None
    """Of a golden set that Liftgate ran. Such a violation stands for as long as that version is the candidate."""


TURN = "turn:"
SESSION = "session:"


def unit_mark(key: str) -> str:
    """What precedes the id of a forgotten unit, so that it is never taken for a user's."""
    return f"unit:{key}:"


@dataclass(frozen=True)
class Forgotten(Record):
    """The SHA-256 of a salt and a user's id, or a marked id of a turn, session or unit. It keeps late rows out."""

    log = "forgotten"
    salt: str
    hash: str


AnyRecord = TypeVar("AnyRecord", bound=Record)


def record_files(folder: Folder, kind: type[Record]) -> list[Path]:
    return parquet_files(folder.logs / kind.log)


def read_records(folder: Folder, kind: type[AnyRecord], files: Sequence[Path] | None = None) -> list[AnyRecord]:
    """Oldest first, from these of its files or from all."""
    names = [field.name for field in fields(kind)]
    records = []
    for path in record_files(folder, kind) if files is None else files:
        try:
            with pq.ParquetFile(path) as file:
                records += [kind(**row) for row in file.read(columns=names).to_pylist()]
        except (pa.ArrowException, OSError, TypeError) as error:
            raise LiftgateError(
                f"{path.relative_to(folder.root)}: cannot be read ({error}). "
                "Liftgate keeps its history here: restore the file from a backup, or remove it."
            ) from None
    return records


def require_writable_history(folder: Folder) -> None:
    """For the start of a run, which would otherwise fail only after all its work."""
    for kind in (DecisionRecord, DesignRecord):
        nearest = next(path for path in (folder.logs / kind.log, folder.logs, folder.root) if path.exists())
        if not os.access(nearest, os.W_OK):
            raise LiftgateError(
                f"{nearest}: is read-only, and Liftgate keeps its history of decisions under logs/. Make it writable. "
                "To read logs from a read-only place, name that place with logs.LOG.path in liftgate.yaml."
            )


def append_records(folder: Folder, records: Sequence[Record]) -> None:
    """Add one file, whole or not at all. The records are of one kind."""
    if not records:
        return
    kind = type(records[0])
    # Numbered, so that the order of history does not rest on any machine's clock.
    numbers = [path.name.partition("-")[0] for path in record_files(folder, kind)]
    number = 1 + max((int(text) for text in numbers if text.isdecimal()), default=0)
    name = f"{number:08}-{datetime.now(UTC):%Y%m%d}-{uuid.uuid4().hex[:8]}.parquet"
    target = folder.logs / kind.log / name
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"_{name}")
    pq.write_table(dataclass_table(kind, records), draft)
    replace_durably(draft, target)


ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    date: pa.date32(),
    datetime: pa.timestamp("us", "UTC"),
}


def dataclass_table(kind: type[Any], rows: Sequence[Any]) -> pa.Table:
    """Dataclass rows as an Arrow table, typed by the annotations even when there are no rows."""
    types = {
        field.name: next(arrow for plain, arrow in ARROW_TYPES.items() if field.type in (plain, plain | None))
        for field in fields(kind)
    }
    return pa.Table.from_pylist([vars(row) for row in rows], pa.schema(types))
