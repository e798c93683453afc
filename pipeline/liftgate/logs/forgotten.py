"""Recognising the users, units and turns that were forgotten, when more of their data arrives."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from liftgate.design.log_columns import USER_LOGS
from liftgate.design.project import Folder
from liftgate.logs.copies import drafting
from liftgate.logs.hashing import salted_hash
from liftgate.logs.ids import as_uuid
from liftgate.logs.records import TURN, Forgotten, read_records, record_files
from liftgate.logs.stores import list_objects, read_object, write_object
from liftgate.logs.values import as_id

USER = ""
"""A user's id is hashed with no mark before it."""


def _forms(value: object) -> set[str]:
    """Return the id as it is spelled, and in its usual spelling."""
    if not (id_ := as_id(value)):
        return set()
    return {id_, str(as_uuid(id_) or id_)}


class ForgottenIds:
    def __init__(self, records: Iterable[Forgotten] = ()) -> None:
        self._hashes: dict[str, set[str]] = defaultdict(set)
        self._read = set[Path | str]()
        self._add(records)

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def has(self, mark: str, value: object) -> bool:
        """Tell whether the id was forgotten. Its mark is USER, TURN or a `unit_mark`."""
        return any(
            salted_hash(salt, mark + form) in hashes for salt, hashes in self._hashes.items() for form in _forms(value)
        )

    def refresh(self, place: Folder | str) -> None:
        """Read what `forget` has added, in a project's folder or its store, since the last look."""
        if isinstance(place, Folder):
            files = [path for path in record_files(place, Forgotten) if path not in self._read]
            self._add(read_records(place, Forgotten, files))
            self._read.update(files)
            return
        for url in {found.url for found in list_objects(_in_store(place))}.difference(self._read):
            with pq.ParquetFile(pa.BufferReader(read_object(url))) as file:
                self._add(Forgotten(**row) for row in file.read().to_pylist())
            self._read.add(url)

    def _add(self, records: Iterable[Forgotten]) -> None:
        for record in records:
            self._hashes[record.salt].add(record.hash)


def _in_store(store: str) -> str:
    return f"{store.rstrip('/')}/logs/{Forgotten.log}"


def share_forgotten(folder: Folder, store: str) -> None:
    """Put the hashes where services with no shared disk can read them."""
    there = {found.url for found in list_objects(_in_store(store))}
    for path in record_files(folder, Forgotten):
        if (url := f"{_in_store(store)}/{path.name}") not in there:
            write_object(url, path.read_bytes())


def _late_turns_path(folder: Folder) -> Path:
    """It lies with the copies, because the rows that told of these turns have been taken out of those."""
    return folder.copies / "late_turns.json"


def late_turns(folder: Folder) -> list[tuple[str, str]]:
    """Return the salt and the hash of each turn that a user had after they were forgotten."""
    path = _late_turns_path(folder)
    return [(salt, hash_) for salt, hash_ in json.loads(path.read_bytes())] if path.exists() else []


def forgotten_hashes(folder: Folder, log: str) -> list[tuple[str, str]]:
    """Return each salt and hash by which a row of this log may be a forgotten user's."""
    hashes = [(record.salt, record.hash) for record in read_records(folder, Forgotten)]
    return hashes if log in USER_LOGS or not hashes else [*late_turns(folder), *hashes]


def add_late_turns(folder: Folder, turns: Iterable[str]) -> None:
    records = read_records(folder, Forgotten)
    forms = {form for turn in turns for form in _forms(turn)}
    given = {(record.salt, salted_hash(record.salt, TURN + form)) for record in records[:1] for form in forms}
    known = set(late_turns(folder))
    if new := given - known - {(record.salt, record.hash) for record in records}:
        with drafting(_late_turns_path(folder)) as draft:
            draft.write_text(json.dumps(sorted(known | new)))
