"""What the doubtful rows would add to the deciding ratios. It is the measures' own terms, with a wider filter."""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from liftgate.design.measures import Measure
from liftgate.warehouse.measured_rows import SESSION
from liftgate.warehouse.measures import Term, by_source
from liftgate.warehouse.summaries.looks import inline
from liftgate.warehouse.summaries.ratios import PARTS, Ratios

LOG_OF = {"turns": "exposures", "events": "outcomes"}
# Rows that share an id may be versions of one row, or separate rows. Both readings are tried where there are any.
WOULD_BE = "(case when copies_add then greatest(was + doubt_weight, was) else was + doubt_weight end)"


def doubt_moments(ratios: Ratios, doubts: Collection[tuple[int, str, str]]) -> Iterator[pa.Table]:
    """`doubts` has the scope, the log and the fate of every kind of doubtful row that there is."""
    looks, compiler = ratios.looks, ratios.looks.compiler
    scopes = {look.scope_id for look in looks.looks}
    logs = {log for scope_id, log, _ in doubts if scope_id in scopes}
    deciding = [index for index in ratios.parts if index in compiler.analysis.deciding]
    measures = dict.fromkeys(part for index in deciding for part in ratios.parts[index] if _can_change(part))
    terms = (term for measure in measures for term in compiler.terms(measure, compiler.columns[measure]))
    if not (sources := by_source(term for term in terms if LOG_OF.get(term.source, term.source) in logs)):
        return
    columns = ratios.columns(*deciding)
    readings = {(id_, False) for id_ in scopes}
    readings |= {(id_, True) for id_, _, fate in doubts if id_ in scopes and fate == "conflicting_copy"}
    changes = (_session_changes(ratios, source, own, columns) for source, own in sources.items())
    totals = f"""
        select
            analysis_id, changes.day, copies_add, unit_key, arm_index,
            {", ".join(f"sum({name}) as {name}, sum({name}) + max(added_{name}) as new_{name}" for name in columns)}
        from changes join fct_measures as measures using (analysis_id, unit_key)
        where measures.day between 0 and changes.day
        group by all"""
    steps = [
        looks.step(),
        inline("readings", ["scope_id", "copies_add"], sorted(readings)),
        "days as (select * from plan.analysis_days where day >= 0)",
        *compiler.selections(),
        f"""changes as (
            select analysis_id, day, copies_add, unit_key,
                {", ".join(f"sum({name}) as added_{name}" for name in columns)}
            from ({" union all ".join(changes)}) as by_session group by all
        )""",
    ]
    if looks.is_ramp:
        totals = f"""
            select given.*, cluster_key, weight
            from ({totals}) as given join ({looks.totals(columns)}) as weights using (analysis_id, day, unit_key)"""
    metrics, values, keys = {}, {}, ("analysis_id", "day", "arm_index", "copies_add")
    for index in deciding:
        added = [f"{part}_{index}" for part in PARTS]
        for name, new, old in zip(added, ratios.capped(index, "new_"), ratios.capped(index), strict=True):
            values[name] = f"{new} - {old}"
        is_changed = " or ".join(f"{name} != 0" for name in added)
        metrics[index] = looks.moments([f"case when {is_changed} then {name} end" for name in added])
    steps.append(f"units as ({looks.by_unit(ratios.with_settings(totals), values, keys)})")
    table = looks.by_metric(f"with {', '.join(steps)}", keys, metrics)
    yield table.filter(pc.field("users") > 0)


def _can_change(measure: Measure) -> bool:
    """Of a doubtful turn only its time is known."""
    return measure.source not in ("sessions", "scores", "turn_checks") and not (
        measure.source == "turns" and measure.columns
    )


def _session_changes(ratios: Ratios, source: str, terms: Sequence[Term], columns: Sequence[str]) -> str:
    compiler = ratios.looks.compiler
    rows = compiler.rows.of(source)
    if source == "turns":
        doubtful = "select *, day as look_day, 0 as was, 1 as doubt_weight from fct_turns"
        doubtful += " where placement = 'after_window' and not is_repeat"
    elif source.endswith("_calls"):
        doubtful = f"select *, 0 as was from {rows} where doubt_weight != 0"
    else:
        # With the counted rows of the same sessions, because a second handoff changes nothing.
        doubtful = f"""
            select *, is_counted::int as was from {rows} as events
            semi join (select * from fct_outcomes where doubt_weight != 0) as doubtful using ({", ".join(SESSION)})
            where is_counted or doubt_weight != 0"""
    added = {term.column: f"{term.sign}({term.total(WOULD_BE)} - {term.total('was')})" for term in terms}
    flags, joins = compiler.selected()
    scopes = ", ".join(str(id_) for id_ in sorted({look.scope_id for look in ratios.looks.looks}))
    return f"""
        select
            analysis_id, cutoff as day, copies_add, unit_key,
            {", ".join(f"({added.get(name, '0')})::double as {name}" for name in columns)}
        from (
            select {", ".join(["looks.analysis_id, looks.day as cutoff, readings.copies_add, facts.*", *flags])}
            from ({doubtful}) as facts
            join looks on facts.scope_id = looks.scope_id and facts.look_day <= looks.day
            join readings on facts.scope_id = readings.scope_id
            {" ".join(joins)}
            where facts.scope_id in ({scopes})
        ) as doubtful
        group by analysis_id, cutoff, copies_add, unit_key, user_key, session_key"""
