"""Relations among a live test's transcripts. Related inputs share a key, so pairs are counted and never listed."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from math import comb

import pyarrow as pa

from liftgate.decide.texts import despite_typos, in_any_order, words
from liftgate.design.fields import fold
from liftgate.design.plan import Experiment
from liftgate.ingest.typed_rows import SLOT_US
from liftgate.tables.details import RecordedRelation
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.working import Connection, scalar

MOST_TRANSCRIPTS = 50_000
"""Of each arm. Each passes through Python whenever its test is decided."""
KEYS = ("text", "words", "sentences", "letters", "answer")
KEYED = pa.schema({"arm": pa.string(), "logged": pa.int64()} | dict.fromkeys(KEYS, pa.int64()))
# The key that a pair's inputs share, and the one that they must not share.
RELATIONS = {"permutation": ("sentences", "words"), "perturbation": ("letters", "text"), "repeat": ("text", None)}


def transcripts_version(connection: Connection, experiment: Experiment) -> int | None:
    """Changes with the files that have transcripts of the test's days. None without any."""
    if not experiment.days:
        return None
    first, end = (instant // SLOT_US for instant in _period(experiment))
    of_days = f"log = 'transcripts' and slot >= {first} and slot < {end}"
    files = f"state.files semi join (select file_id from raw.file_slots where {of_days}) using (file_id)"
    version: int | None = scalar(connection, f"select sum(hash(file_id, checksum)) from {files}")
    return version


def recorded_relations(engine: Engine, experiment: Experiment) -> Iterator[RecordedRelation]:
    rows = engine.map_rows(_transcripts(engine, experiment), _keyed, KEYED).to_pylist()
    for arm in experiment.design.arms:
        if of_arm := [row for row in rows if row["arm"] == fold(arm)]:
            yield from _relations((experiment.name, experiment.days[-1], arm), of_arm)


def _period(experiment: Experiment) -> tuple[int, int]:
    calendar = experiment.design.calendar
    return calendar.starts_us(calendar.start), calendar.ends_us(experiment.days[-1])


def _transcripts(engine: Engine, experiment: Experiment) -> str:
    """Each turn's newest. A key is a hash, so the lowest keys are a random sample."""
    usable = "problem is null and ts_us >= {} and ts_us < {}".format(*_period(experiment))
    logged_as = engine.literal(fold(experiment.design.logged_as))
    return f"""
        with turns as (
            select coalesce(arm, assigned_arm) as arm, invocation_key from raw.exposures
            where {usable} and experiment = {logged_as}
            union
            select assignments.arm, invocation_key
            from raw.exposures inner join base_assignments as assignments using (user_key)
            where {usable} and assignments.experiment = {logged_as} and ts_us >= from_us and ts_us < until_us
        ),
        said as (
            select invocation_key, ts_us, input, output from raw.transcripts
            where {usable} and input is not null and output is not null
        ),
        sampled as (
            select arm, invocation_key, count(*) over (partition by arm) as logged
            from turns semi join said using (invocation_key)
            qualify row_number() over (partition by arm order by invocation_key) <= {MOST_TRANSCRIPTS}
        )
        select arm, logged, input, output from sampled inner join said using (invocation_key)
        qualify row_number() over (partition by arm, invocation_key order by ts_us desc, input, output) = 1
    """


def _keyed(transcripts: pa.RecordBatch) -> pa.RecordBatch:
    rows = []
    for row in transcripts.to_pylist():
        text, said = row["input"], words(row["input"])
        # Inputs without a word, such as two different emoji, are related only if they are equal.
        keys = (text, said, in_any_order(text), despite_typos(text)) if said.strip() else (text,) * 4
        hashes = map(_hash, (*keys, words(row["output"])))
        rows.append({"arm": row["arm"], "logged": row["logged"], **dict(zip(KEYS, hashes, strict=True))})
    return pa.RecordBatch.from_pylist(rows, KEYED)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _relations(key: tuple[str, date, str], rows: Sequence[dict[str, int]]) -> Iterator[RecordedRelation]:
    def sharing(*names: str) -> int:
        return sum(comb(size, 2) for size in Counter(tuple(row[name] for name in names) for row in rows).values())

    for relation, (shared, unshared) in RELATIONS.items():
        pairs, agreeing = (
            sharing(shared, *further) - (sharing(shared, unshared, *further) if unshared else 0)
            for further in ((), ("answer",))
        )
        yield RecordedRelation(*key, relation, rows[0]["logged"], len(rows), pairs, pairs - agreeing)
