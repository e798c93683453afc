"""Reading the summaries and the marts, which are small, into each experiment's evidence."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import fields
from functools import cache
from itertools import pairwise, starmap
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from liftgate.decide.live.earlier_treatments import HistoryArm
from liftgate.decide.live.evidence import (
    EVERYONE,
    AnsweredTurns,
    AppliedCap,
    AssignedUsers,
    DayMoments,
    DominantUnit,
    Enrolment,
    Evidence,
    FateCount,
    FormCount,
    HourCounts,
    Judged,
    LogDay,
    ModelDay,
    ModelShare,
    Overlap,
    Place,
    SegmentCount,
    UnitGroups,
)
from liftgate.decide.unowned import Unowned
from liftgate.design.digests import inputs_digest
from liftgate.design.metrics import MetricWindow
from liftgate.design.plan import Experiment
from liftgate.ingest.typed_rows import EXCLUDED, SLOT_US
from liftgate.stats.pooling import Groups
from liftgate.stats.ppi import JudgedArm
from liftgate.stats.quantile import QuantileSummary
from liftgate.stats.ratio import Array, Moments
from liftgate.warehouse.building import analysis_ids, built_parts, part_ids
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.plan import Plan
from liftgate.warehouse.summaries.store import Summaries
from liftgate.warehouse.turn_checks import by_contract_and_arm
from liftgate.warehouse.working import Connection, fetch_arrow, fetch_dicts, scalar

Row = TypeVar("Row")
MODELS = ("turn_check_counts", "case_sums", "shown_trials", "trial_conflicts", "unusable_counts")
"""dbt builds these. The others are summaries."""
COPIES, JOINED = ("repeat", "conflicting_copy"), ("counted", "after_window", "excluded")


# A row without a usable time is spread as the rest of its file is. It keeps a null slot when there is no rest.
LOG_DAYS = f"""
    with
    wanted as (from raw.file_slots where problem is distinct from '{EXCLUDED}'),
    files as (
        select file_id, sum(row_count) filter (slot is null) / sum(row_count) filter (slot is not null)
            as undated_share,
            count(slot) = 0 as is_undated
        from wanted group by all
    ),
    slots as (
        select log, slot, 0 as distinct_rows, row_count * (1 + coalesce(undated_share, 0)) as delivered_rows,
            row_count * ((problem is not null)::int + coalesce(undated_share, 0)) as unusable_rows
        from wanted join files using (file_id) where slot is not null or is_undated
        union all
        select log, slot, row_count, 0, 0 from summaries.log_volumes
    ),
    totals as (select log, slot, sum(columns('_rows')) from slots group by all),
    dated as (
        select analysis_id, day, totals.* from totals join plan.volume_days on slot between first_slot and last_slot
        union all
        select analysis_id, null, totals.* from totals cross join plan.analyses where slot is null
    )
    select analysis_id, log, day, sum(distinct_rows)::bigint as distinct_rows,
        sum(delivered_rows)::double as delivered_rows, sum(unusable_rows)::double as unusable_rows
    from dated group by all"""
# These summaries are about whole logs, and each analysis reads them by its own days.
OF_LOGS = {
    "log_days": LOG_DAYS,
    "unowned_days": """
        select analysis_id, day, log, tool, sum(columns('calls|errors|tokens|cost'))
        from summaries.unowned_counts join plan.volume_days on slot between first_slot and last_slot group by all""",
    "first_names": """
        select analysis_id, log, name, min(slot) as slot from summaries.logged_names
        join plan.analyses on slot < horizon_slot group by all""",
}
UNDATED_FILES = f"""
    select log, sum(row_count) from raw.file_slots where problem is distinct from '{EXCLUDED}'
    group by log, file_id having count(slot) = 0 order by all"""


class Marts:
    """Reads each table once, for all the analyses, scopes or golden sets that `key` tells apart, or only for `ids`."""

    def __init__(self, engine: Engine, stored: Summaries, key: str, ids: Collection[int] | None = None) -> None:
        self.engine, self.stored, self.key = engine, stored, key
        self.where = "" if ids is None else f"where {key} in ({', '.join(map(str, ids))})"
        self.read: dict[str, dict[int | None, list[dict[str, Any]]]] = {}

    def _fetch(self, name: str) -> list[dict[str, Any]]:
        query = f"select * from {{table}} {self.where} order by all nulls last"
        if name in OF_LOGS:
            return fetch_dicts(self.stored.connection, query.format(table=f"({OF_LOGS[name]})"))
        return self.engine.rows(query.format(table=name)) if name in MODELS else self.stored.rows(name, query)

    def rows(self, mart: str, id_: int | None) -> list[dict[str, Any]]:
        if mart not in self.read:
            self.read[mart] = defaultdict(list)
            for row in self._fetch(mart):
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
    stored, undated = Summaries(connection), connection.execute(UNDATED_FILES).fetchall()
    enrolled = {
        row["analysis_id"] for row in stored.rows("enrolment_counts", "select distinct analysis_id from {table}")
    }
    shared, logged = (sorted(logs_present(connection)), undated, _empty_paths(engine)), _logged_experiments(stored)
    versions = {part.id: part.version for part in built_parts(connection)}
    return {
        name: inputs_digest(
            [versions[id_] for id_ in ids.values()], shared, enrolled.issuperset(ids.values()) or logged
        )
        for name, ids in analysis_ids(connection, plan).items()
    }


def read_evidence(
    engine: Engine, connection: Connection, plan: Plan, names: Collection[str] | None = None
) -> dict[str, Evidence]:
    """Of the live tests with these names, or of all."""
    ids = part_ids(connection)
    wanted = [
        (part, ids[plan.analysis_digest(part)], ids[plan.digest(part.analysis.scope)])
        for whole in plan.counted
        if names is None or whole.name in names
        for part in whole.by_window.values()
    ]
    if not wanted:
        return {}
    stored = Summaries(connection)
    marts = Marts(engine, stored, "analysis_id", {id_ for _, id_, _ in wanted})
    scope_marts = Marts(engine, stored, "scope_id", {id_ for *_, id_ in wanted})
    present, logged, empty_paths = logs_present(connection), _logged_experiments(stored), _empty_paths(engine)
    found: dict[str, dict[MetricWindow, Evidence]] = defaultdict(dict)
    for part, id_, scope_id in wanted:
        found[part.name][part.window] = Evidence(
            logs_present=present,
            empty_paths=empty_paths,
            logged_experiments=logged,
            **_of_analysis(marts, id_),
            **_of_scope(scope_marts, scope_id, part),
            by_window=found[part.name],
        )
    return {whole.name: found[whole.name][whole.window] for whole in plan.counted if whole.name in found}


def _empty_paths(engine: Engine) -> dict[str, list[str]]:
    return {log: paths for log in engine.project.settings.logs if (paths := engine.empty_paths(log))}


def _logged_experiments(stored: Summaries) -> tuple[str, ...]:
    rows = stored.rows("logged_experiments", "select distinct experiment from {table} order by 1 limit 100")
    return tuple(row["experiment"] for row in rows)


def _of_analysis(marts: Marts, id_: int) -> dict[str, Any]:
    doubts, enrolments = marts.rows("doubt_moments", id_), marts.rows("enrolment_counts", id_)
    return {
        "enrolments": [_made(Enrolment, row) for row in enrolments if not row["left_out_by"]],
        "users_without_unit": {row["day"]: row["users"] for row in enrolments if row["left_out_by"] == "unit"},
        "readable_columns": sorted({(row["day"], row["readable_columns"]) for row in enrolments}),
        "unit_groups": marts.typed("unit_groups", id_, UnitGroups),
        "overlaps": marts.typed("arm_overlaps", id_, Overlap),
        "history_arms": marts.typed("history_arms", id_, HistoryArm),
        "model_days": marts.typed("model_days", id_, ModelDay),
        "model_shares": marts.typed("model_shares", id_, ModelShare),
        "log_days": marts.typed("log_days", id_, LogDay),
        "unowned": marts.typed("unowned_days", id_, Unowned),
        "first_names_us": {(row["log"], row["name"]): row["slot"] * SLOT_US for row in marts.rows("first_names", id_)},
        "form_counts": marts.typed("form_counts", id_, FormCount),
        "hour_counts": _hour_counts(marts.stored, id_),
        "segment_counts": marts.typed("segment_counts", id_, SegmentCount),
        "ratio_ranges": {
            _place(row): (row["lowest_ratio"], row["highest_ratio"]) for row in marts.rows("metric_moments", id_)
        },
        "doubtful": {_place(row): _added_moments(row) for row in doubts if not row["copies_add"]},
        "doubtful_apart": {_place(row): _added_moments(row) for row in doubts if row["copies_add"]} or None,
        "dominant_units": _dominant_units(marts.rows("dominant_units", id_)),
        "day_moments": _day_moments(marts.stored, id_),
        **of_estimates(lambda name: marts.rows(name, id_)),
    }


def of_estimates(rows: Callable[[str], list[dict[str, Any]]]) -> dict[str, Any]:
    """Return the fields of an `Evidence` that estimates are made from. `rows` gives those of a summary."""
    shared = {_place(row): np.array(row["products"]) for row in rows("shared_products")}
    return {
        "moments": {_place(row): _moments(row, shared.get(_place(row))) for row in rows("metric_moments")},
        "quantiles": {_place(row): _made(QuantileSummary, row) for row in rows("quantile_summaries")},
        "judged": {_place(row): _judged(row) for row in rows("judged_moments")},
        "caps": [_made(AppliedCap, row) for row in rows("metric_caps")],
    }


def _made(kind: Any, row: dict[str, Any]) -> Any:
    """From those of the row's columns that it has a field for."""
    return kind(*(row[field.name] for field in fields(kind)))


def _judged(row: dict[str, Any]) -> Judged:
    products = np.array(row["centred_products"])[_triangle_places(len(row["means"]))]
    sums = JudgedArm(row["users"], np.array(row["means"]), products)
    return Judged(sums, row["agreed"], row["labels"], row["label_range"])


def _day_moments(stored: Summaries, id_: int) -> dict[tuple[int, int], DayMoments]:
    if "day_moments" not in stored.names:
        return {}
    in_order = "order by metric_index, arm_index, day, age"
    table = fetch_arrow(stored.connection, f"from summaries.day_moments where analysis_id = {id_} {in_order}")
    metrics, arms, days, ages, users = (
        table[name].to_numpy() for name in ("metric_index", "arm_index", "day", "age", "users")
    )
    totals = np.column_stack([table[name].to_numpy() for name in ("numerator", "denominator")])
    products = pc.list_flatten(table["centred_products"]).to_numpy().reshape(-1, 3)[:, _triangle_places(2)]
    firsts = np.flatnonzero(np.diff(metrics, prepend=-1) | np.diff(arms, prepend=-1))
    return {
        (int(metrics[rows.start]), int(arms[rows.start])): DayMoments(
            days[rows], ages[rows], Groups(users[rows], totals[rows], products[rows])
        )
        for rows in starmap(slice, pairwise([*firsts, len(table)]))
    }


def _hour_counts(stored: Summaries, id_: int) -> dict[tuple[str, str], HourCounts]:
    if "hour_counts" not in stored.names:
        return {}
    lists = ", ".join(f"list({name})" for name in ("day", "hour", "arm_index", "units"))
    query = f"select log, name, {lists} from summaries.hour_counts where analysis_id = {id_} group by all order by all"
    series = stored.connection.execute(query).fetchall()
    return {(log, name): HourCounts(*map(np.array, columns)) for log, name, *columns in series}


def _of_scope(marts: Marts, id_: int, experiment: Experiment) -> dict[str, Any]:
    turns = [row for row in marts.rows("turn_counts", id_) if row["fate"] == "counted"]
    fates, arms = list(_fates(marts, id_, experiment)), _arm_indices(experiment)
    joins = [("outcomes", row.first_us) for row in fates if row.event and row.fate in JOINED]
    joins += [(row["log"], row["first_joined_us"]) for row in marts.rows("fate_counts", id_)]
    contracts = list(experiment.analysis.scope.contracts)
    return {
        "check_counts": by_contract_and_arm(marts.rows("turn_check_counts", id_) if contracts else [], contracts),
        "crossovers": {row["day"]: row["users"] for row in marts.rows("crossover_counts", id_)},
        "first_joins_us": _earliest(joins),
        "assigned_users": marts.typed("assignment_counts", id_, AssignedUsers),
        "answered_turns": [_answered(row, arms.get(row["arm"])) for row in turns if row["answered_turns"]],
        "fates": fates,
    }


def _answered(row: dict[str, Any], arm_index: int | None) -> AnsweredTurns:
    return AnsweredTurns(
        row["day"], row["answered_turns"], row["fastest_us"], arm_index, row["replied_turns"], row["cut_short_turns"]
    )


def _arm_indices(experiment: Experiment) -> dict[str, int]:
    return {arm: index for index, arm in enumerate(experiment.analysis.periods[0].arms)}


def _turn_fates(rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for row in rows:
        turns = row | {"log": "exposures", "look_day": row["day"], "event": None}
        yield turns
        if row["repeats"]:
            yield turns | {"fate": "repeat", "row_count": row["repeats"], "first_us": row["first_repeat_us"]}


def _fates(marts: Marts, id_: int, experiment: Experiment) -> Iterator[FateCount]:
    """A scope does not know the design's arms, so the rows of other arms are left out here."""
    arms, turns = _arm_indices(experiment), _turn_fates(marts.rows("turn_counts", id_))
    scores = marts.rows("score_counts", id_) if experiment.analysis.scope.reads_scores else []
    scores = [row | {"log": "scores", "look_day": row["row_day"], "event": None} for row in scores]
    for row in sorted([*turns, *marts.rows("fate_counts", id_), *scores], key=lambda row: row["row_day"]):
        arm_index = arms.get(row["arm"])
        fate = "excluded" if row["arm"] is not None and arm_index is None and row["fate"] not in COPIES else row["fate"]
        days = row["row_day"], row["look_day"]
        yield FateCount(*days, row["log"], arm_index, fate, row["row_count"], row["event"], row["first_us"])
    for row in marts.rows("unread_counts", id_):
        fate, problem = ("excluded", None) if row["problem"] == EXCLUDED else ("unusable", row["problem"])
        whose = row["row_day"], row["row_day"], row["log"], arms.get(row["arm"])
        yield FateCount(*whose, fate, row["row_count"], row["event"], problem=problem, users=row["users"])


def _earliest(pairs: Iterable[tuple[str, int | None]]) -> dict[str, int]:
    return dict(sorted(((name, at) for name, at in pairs if at is not None), reverse=True))


def _place(row: dict[str, Any]) -> Place:
    return row["day"], row["metric_index"], row["arm_index"], row.get("segment_id", EVERYONE)


@cache
def _triangle_places(size: int) -> Any:
    """For each cell of a symmetric matrix, its place in the lower triangle read row by row."""
    rows, columns = np.indices((size, size))
    larger = np.maximum(rows, columns)
    return larger * (larger + 1) // 2 + np.minimum(rows, columns)


def _moments(row: dict[str, Any], shared: Array | None = None) -> Moments:
    means = np.array(row["means"])
    covariance = np.array(row["centred_products"])[_triangle_places(len(means))] / max(row["users"] - 1, 1)
    with_control = None if shared is None else shared.reshape(covariance.shape)
    return Moments(row["users"], row["numerator"], row["denominator"], means, covariance, with_control)


def _added_moments(row: dict[str, Any]) -> Moments:
    numerator, denominator = (mean * row["users"] for mean in row["means"])
    return _moments(row | {"numerator": numerator, "denominator": denominator})


def _dominant_units(rows: list[dict[str, Any]]) -> dict[Place, list[DominantUnit]]:
    units = defaultdict(list)
    for row in rows:
        means = np.array(row["variables"])
        alone = Moments(1, row["numerator"], means[1], means, np.zeros((len(means), len(means))))
        shares = row["numerator_share"], row["denominator_share"]
        units[_place(row)].append(DominantUnit(row["user_id"], alone, shares))
    return dict(units)


def built_models(engine: Engine) -> dict[str, int | None]:
    """Return each model that exists, with its number of rows, or with None if it is a view."""
    with engine.connect() as connection:
        views = connection.execute("select view_name from duckdb_views where schema_name = 'main'").fetchall()
    counts = [f"select '{table}' as model, count(*) as row_count from {table}" for table in engine.model_tables()]
    tables = engine.rows(" union all ".join(counts)) if counts else []
    return {view: None for (view,) in views} | {row["model"]: row["row_count"] for row in tables}
