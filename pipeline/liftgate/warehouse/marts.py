"""Reading the marts, which are small, into each experiment's evidence."""

from collections import defaultdict
from typing import Any, TypeVar

import numpy as np

from liftgate.decide.evidence import (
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
from liftgate.stats.quantile import QuantileSummary
from liftgate.stats.ratio import Moments
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan_tables import Plan, analysis_ids
from liftgate.warehouse.working import Connection

Row = TypeVar("Row")


def logs_present(connection: Connection) -> frozenset[str]:
    return frozenset(log for (log,) in connection.execute("select distinct log from state.files").fetchall())


def read_evidence(engine: Engine, connection: Connection, plan: Plan) -> dict[str, Evidence]:
    marts = Marts(engine, "analysis_id")
    present = logs_present(connection)
    logged = engine.rows("select distinct experiment from int_user_tests order by 1 limit 100")
    return {
        name: Evidence(
            logs_present=present,
            logged_experiments=tuple(row["experiment"] for row in logged),
            enrolments=marts.typed("enrolment_counts", id_, Enrolment),
            overlaps=marts.typed("arm_overlaps", id_, Overlap),
            model_days=marts.typed("model_days", id_, ModelDay),
            model_shares=marts.typed("model_shares", id_, ModelShare),
            log_days=marts.typed("log_days", id_, LogDay),
            first_joins_us={
                column.removesuffix("_us"): at for row in marts.rows("first_joins", id_) for column, at in row.items()
            },
            first_event_days={row["event"]: row["day"] for row in marts.rows("first_events", id_)},
            moments={_place(row): _moments(row) for row in marts.rows("metric_moments", id_)},
            quantiles={
                _place(row): QuantileSummary(
                    row["users"], row["value_ms"], row["low_ms"], row["high_ms"], row["step_ms"]
                )
                for row in marts.rows("quantile_summaries", id_)
            },
            segment_counts=marts.typed("segment_counts", id_, SegmentCount),
            day_moments=[
                DayMoments(row["metric_index"], row["arm_index"], row["day"], row["age"], _moments(row))
                for row in marts.rows("day_moments", id_)
            ],
            caps=marts.typed("metric_caps", id_, AppliedCap),
            fastest_turns=marts.typed("fastest_turns", id_, FastestTurn),
        )
        for name, id_ in analysis_ids(connection, plan).items()
    }


class Marts:
    """Reads each mart once, for all the analyses or suites that `key` tells apart."""

    def __init__(self, engine: Engine, key: str) -> None:
        self.engine, self.key = engine, key
        self.read: dict[str, dict[int | None, list[dict[str, Any]]]] = {}

    def rows(self, mart: str, id_: int | None) -> list[dict[str, Any]]:
        if mart not in self.read:
            self.read[mart] = defaultdict(list)
            for row in self.engine.rows(f"select * from {mart} order by all nulls last"):
                self.read[mart][row.pop(self.key)].append(row)
        return self.read[mart][id_]

    def typed(self, mart: str, id_: int | None, kind: type[Row]) -> list[Row]:
        return [kind(**row) for row in self.rows(mart, id_)]


def _place(row: dict[str, Any]) -> Place:
    return row["cutoff"], row["metric_index"], row["arm_index"], row["segment_id"]


def _moments(row: dict[str, Any]) -> Moments:
    size = len(row["means"])
    lower = np.zeros((size, size))
    lower[np.tril_indices(size)] = row["centred_products"]
    covariance = (lower + np.tril(lower, -1).T) / max(row["users"] - 1, 1)
    return Moments(row["users"], row["numerator"], row["denominator"], np.array(row["means"]), covariance)


def user_totals(analysis_id: int, cutoff: int) -> str:
    """A subquery with one row for each user who counts at this cutoff."""
    own = f"analysis_id = {analysis_id} and {cutoff} between from_cutoff and to_cutoff"
    return f"(select * from user_spans where {own}) as totals"


def row_counts(engine: Engine) -> dict[str, int]:
    """Of the models that are tables."""
    counts = [f"select '{table}' as model, count(*) as row_count from {table}" for table in engine.model_tables()]
    return {row["model"]: row["row_count"] for row in engine.rows(" union all ".join(counts))} if counts else {}
