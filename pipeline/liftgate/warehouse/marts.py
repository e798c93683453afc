"""Reading the marts, which are small, into each experiment's evidence."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import pairwise, starmap
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from liftgate.decide.live.earlier_treatments import HistoryArm
from liftgate.decide.live.evidence import (
    AppliedCap,
    DayMoments,
    Enrolment,
    Evidence,
    FastestTurn,
    LogDay,
    ModelDay,
    ModelShare,
    Overlap,
    Place,
    SegmentCount,
)
from liftgate.design.digests import digest
from liftgate.design.metrics import UNANSWERED_TURN
from liftgate.design.plan import Experiment
from liftgate.stats.pooling import Groups
from liftgate.stats.quantile import QuantileSummary
from liftgate.stats.ratio import Moments
from liftgate.warehouse.building import analysis_parts, built_parts
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.working import Connection, scalar

Row = TypeVar("Row")


class Marts:
    """Reads each mart once, for all the analyses, scopes or golden sets that `key` tells apart, or only for `ids`."""

    def __init__(self, engine: Engine, key: str, ids: Collection[int] | None = None) -> None:
        self.engine, self.key = engine, key
        self.where = "" if ids is None else f"where {key} in ({', '.join(map(str, ids))})"
        self.read: dict[str, dict[int | None, list[dict[str, Any]]]] = {}

    def rows(self, mart: str, id_: int | None) -> list[dict[str, Any]]:
        if mart not in self.read:
            self.read[mart] = defaultdict(list)
            for row in self.engine.rows(f"select * from {mart} {self.where} order by all nulls last"):
                self.read[mart][row.pop(self.key)].append(row)
        return self.read[mart][id_]

    def typed(self, mart: str, id_: int | None, kind: type[Row]) -> list[Row]:
        return [kind(**row) for row in self.rows(mart, id_)]


def logs_present(connection: Connection) -> frozenset[str]:
    return frozenset(log for (log,) in connection.execute("select distinct log from state.files").fetchall())


def files_version(connection: Connection) -> str:
    """Changes whenever any log's rows may have."""
    return str(scalar(connection, "select sum(hash(log, file_id, checksum)) from state.files"))


def evidence_versions(engine: Engine, connection: Connection, plan: Plan) -> dict[str, str]:
    """By experiment, a text that changes whenever its evidence may have. It is cheap whatever the number of tests."""
    undated = engine.rows("select distinct log, unusable_rows from log_days where day is null order by all")
    enrolled = {row["analysis_id"] for row in engine.rows("select distinct analysis_id from enrolment_counts")}
    shared, logged = (sorted(logs_present(connection)), undated), _logged_experiments(engine)
    return {
        name: digest(part.version, shared, part.id in enrolled or logged)
        for name, part in analysis_parts(connection, plan).items()
    }


def read_evidence(
    engine: Engine, connection: Connection, plan: Plan, names: Collection[str] | None = None
) -> dict[str, Evidence]:
    """Of the live tests with these names, or of all."""
    ids = {part.digest: part.id for part in built_parts(connection)}
    wanted = [
        (one, ids[plan.analysis_digest(one)], ids[plan.digest(one.analysis.scope)])
        for one in plan.experiments
        if names is None or one.name in names
    ]
    if not wanted:
        return {}
    marts = Marts(engine, "analysis_id", {id_ for _, id_, _ in wanted})
    scope_marts = Marts(engine, "scope_id", {id_ for *_, id_ in wanted})
    present, logged = logs_present(connection), _logged_experiments(engine)
    return {
        one.name: Evidence(
            logs_present=present,
            logged_experiments=logged,
            **_of_analysis(marts, id_),
            **_of_scope(scope_marts, scope_id, one),
        )
        for one, id_, scope_id in wanted
    }


def _logged_experiments(engine: Engine) -> tuple[str, ...]:
    rows = engine.rows("select distinct experiment from logged_experiments order by 1 limit 100")
    return tuple(row["experiment"] for row in rows)


def _of_analysis(marts: Marts, id_: int) -> dict[str, Any]:
    return {
        "enrolments": marts.typed("enrolment_counts", id_, Enrolment),
        "overlaps": marts.typed("arm_overlaps", id_, Overlap),
        "history_arms": marts.typed("history_arms", id_, HistoryArm),
        # Spark puts a table's partition columns last, and so sorts by them last.
        "model_days": sorted(marts.typed("model_days", id_, ModelDay), key=lambda row: row.day),
        "model_shares": marts.typed("model_shares", id_, ModelShare),
        "log_days": marts.typed("log_days", id_, LogDay),
        "segment_counts": marts.typed("segment_counts", id_, SegmentCount),
        "caps": marts.typed("metric_caps", id_, AppliedCap),
        "moments": {_place(row): _moments(row) for row in marts.rows("metric_moments", id_)},
        "quantiles": {
            _place(row): QuantileSummary(row["users"], row["value_ms"], row["low_ms"], row["high_ms"], row["step_ms"])
            for row in marts.rows("quantile_summaries", id_)
        },
        "day_moments": _day_moments(marts.engine, id_),
    }


def _day_moments(engine: Engine, id_: int) -> dict[tuple[int, int], DayMoments]:
    table = engine.table(
        f"select * from day_moments where analysis_id = {id_} order by metric_index, arm_index, day, age"
    )
    metrics, arms, days, ages, users = (
        table[name].to_numpy() for name in ("metric_index", "arm_index", "day", "age", "users")
    )
    totals = np.column_stack([table[name].to_numpy() for name in ("numerator", "denominator")])
    products = pc.list_flatten(table["centred_products"]).to_numpy().reshape(-1, 3)[:, _triangle_places(2)]
    firsts = np.flatnonzero(np.diff(metrics, prepend=-1) | np.diff(arms, prepend=-1))
    return {
        (int(metrics[own.start]), int(arms[own.start])): DayMoments(
            days[own], ages[own], Groups(users[own], totals[own], products[own])
        )
        for own in starmap(slice, pairwise([*firsts, len(table)]))
    }


def _of_scope(marts: Marts, id_: int, experiment: Experiment) -> dict[str, Any]:
    turns, outcomes = marts.rows("turn_days", id_), marts.rows("outcome_days", id_)
    event_days = [(row["event"], row["first_session_day"]) for row in outcomes]
    event_days += [(UNANSWERED_TURN, row["day"]) for row in turns if row["unanswered_turns"]]
    joins = [("outcomes", row["first_us"]) for row in outcomes]
    joins += [(f"{call}s", row[f"first_{call}_us"]) for row in turns for call in ("model_call", "tool_call")]
    timed = [row for row in turns if row["answered_turns"] and experiment.analysis.quantiles]
    return {
        "crossovers": {row["day"]: row["users"] for row in marts.rows("crossover_counts", id_)},
        "first_joins_us": _earliest(joins),
        "first_event_days": _earliest(event_days),
        "fastest_turns": [FastestTurn(row["day"], row["answered_turns"], row["fastest_us"]) for row in timed],
    }


def _earliest(pairs: Iterable[tuple[str, int | None]]) -> dict[str, int]:
    return dict(sorted(((name, at) for name, at in pairs if at is not None), reverse=True))


def _place(row: dict[str, Any]) -> Place:
    return row["day"], row["metric_index"], row["arm_index"], row["segment_id"]


@cache
def _triangle_places(size: int) -> Any:
    """For each cell of a symmetric matrix, its place in the lower triangle read row by row."""
    rows, columns = np.indices((size, size))
    larger = np.maximum(rows, columns)
    return larger * (larger + 1) // 2 + np.minimum(rows, columns)


def _moments(row: dict[str, Any]) -> Moments:
    means = np.array(row["means"])
    covariance = np.array(row["centred_products"])[_triangle_places(len(means))] / max(row["users"] - 1, 1)
    return Moments(row["users"], row["numerator"], row["denominator"], means, covariance)


def row_counts(engine: Engine) -> dict[str, int]:
    """Of the models that are tables."""
    counts = [f"select '{table}' as model, count(*) as row_count from {table}" for table in engine.model_tables()]
    return {row["model"]: row["row_count"] for row in engine.rows(" union all ".join(counts))} if counts else {}
