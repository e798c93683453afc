"""Reading the golden sets' marts into each one's evidence."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from liftgate.decide.actions import Write
from liftgate.decide.behaviour import Turn
from liftgate.decide.fingerprints import Trace
from liftgate.decide.golden_sets.evidence import (
    Attempt,
    Cases,
    CaseSums,
    Conflict,
    ContractCount,
    FutureCount,
    GoldenSetEvidence,
    GraderPair,
    GraderSums,
    PricedModel,
    Reach,
    ShownTrial,
    Step,
)
from liftgate.decide.unowned import Unowned
from liftgate.design.cases import Case
from liftgate.design.plan import GoldenSet
from liftgate.ingest.case_facts import case_facts
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import Marts, logs_present
from liftgate.warehouse.summaries.store import Summaries
from liftgate.warehouse.turn_traces import to_trace
from liftgate.warehouse.working import Connection


def read_golden_sets(
    engine: Engine, connection: Connection, golden_sets: Sequence[GoldenSet], turns: Sequence[Turn]
) -> list[GoldenSetEvidence]:
    if not golden_sets:
        return []
    marts, present = Marts(engine, Summaries(connection), "golden_set_id"), logs_present(connection)
    problems = dict(
        connection.execute("select golden_set_id, min(problem) from plan.output_breaches group by all").fetchall()
    )
    paths = [(str(turn.invocation_key), tuple(turn.trace.tools)) for turn in turns]
    production = Reach(marts.typed("step_counts", None, Step), paths)
    found = []
    for id_, golden_set in enumerate(golden_sets):
        arms, draws, rechecks = (_sums(marts, sample, id_, golden_set) for sample in ("trials", "draws", "rechecks"))
        logged = _logged_fields(marts.rows("case_fields", id_), engine.project.attribute_columns("trials"))
        shown = {case_id: sums for cases in reversed(arms) for case_id, sums in cases.items()}
        cases = golden_set.cases or {
            case_id: Case(case_id, sums.input or "", sums.expected_output, None, {}) for case_id, sums in shown.items()
        }
        facts = case_facts(golden_set.design, cases, logged, are_listed=bool(golden_set.cases))
        traces: dict[int, list[Trace]] = defaultdict(list)
        for row in marts.rows("trial_traces", id_):
            traces[row["arm_index"]].append(to_trace(row["case_id"], row))
        counts = marts.rows("trial_counts", id_)
        of_trials = {name: sum(row[name] for row in counts) for name in ("delivered", "unusable")} | {"log": "trials"}
        unusable = [row for row in (*marts.rows("unusable_counts", id_), of_trials) if row["unusable"]]
        reach = Reach(
            marts.typed("step_counts", id_, Step),
            [(row["case_id"], tuple(row["tools"] or ())) for row in marts.rows("trial_paths", id_)],
            {row["name"]: (row["lowest"], row["highest"]) for row in marts.rows("boundary_ranges", id_)},
        )
        found.append(
            GoldenSetEvidence(
                arms=arms,
                logs_present=present,
                logged_arms=[row["arm"] for row in counts if row["arm"]],
                unusable_shares={row["log"]: row["unusable"] / row["delivered"] for row in unusable},
                contracts=marts.typed("contract_counts", id_, ContractCount),
                grader_pairs=marts.typed("grader_pairs", id_, GraderPair),
                traces=traces,
                reach=reach,
                production=production,
                not_run={status: sum(row[status] for row in counts) for status in ("shed", "expired")},
                draws=draws,
                future=marts.typed("future_counts", id_, FutureCount),
                priced_models=marts.typed("priced_models", id_, PricedModel),
                conflicts=sorted(marts.typed("trial_conflicts", id_, Conflict), key=attrgetter("trial_id", "log")),
                problem=problems.get(id_),
                **facts._asdict(),
                rechecks=rechecks,
                attempts=marts.typed("attempt_starts", id_, Attempt),
                shown=marts.typed("shown_trials", id_, ShownTrial),
                writes=marts.typed("writes", id_, Write),
                unowned=marts.typed("unowned_in_trials", id_, Unowned),
                tool_statuses={(row["arm_index"], row["status"]) for row in marts.rows("tool_statuses", id_)},
            )
        )
    return found


def _sums(marts: Marts, sample: str, id_: int, golden_set: GoldenSet) -> list[Cases]:
    graders: dict[tuple[int, str], dict[str, GraderSums]] = defaultdict(dict)
    for row in marts.rows("grader_sums", id_):
        if row["is_recheck"] == (sample == "rechecks") and (row["is_first_draw"] or sample != "draws"):
            of_case = graders[row["arm_index"], row["case_id"]]
            before = vars(of_case.get(row["grader"], GraderSums(0, 0, 0, 0)))
            of_case[row["grader"]] = GraderSums(**{name: value + row[name] for name, value in before.items()})
    arms: list[Cases] = [{} for _ in golden_set.design.logged_arms]
    for row in map(dict, marts.rows("case_sums", id_)):
        if row.pop("sample_name") == sample:
            arm_index, case_id = row.pop("arm_index"), row.pop("case_id")
            arms[arm_index][case_id] = CaseSums(**row, graders=graders[arm_index, case_id])
    return arms


def _logged_fields(rows: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, dict[str, str]]:
    """By case and column. The baseline's value comes first, because no candidate can have changed it."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in reversed(rows):
        found[row["case_id"]] |= {key: value for key, value in zip(keys, row["attributes"], strict=False) if value}
    return found


def read_answers(engine: Engine, golden_set_id: int) -> list[dict[str, Any]]:
    """The trials that count, with the graders that have scored each, and their tool calls."""
    calls = defaultdict(list)
    for call in engine.rows(f"""
        select trial_id, tool, case when is_ok then 'ok' else 'error' end as status, arguments, result
        from fct_trial_calls where golden_set_id = {golden_set_id} order by ts_us, tool, is_ok, arguments"""):
        calls[call.pop("trial_id")].append(call)
    trials = engine.rows(f"""
        select
            invocation_id, case when trials.is_ok then 'ok' else 'error' end as status, arm, trials.case_id,
            trials.input, trials.expected_output, trials.output, trial_id, graders
        from fct_trials as trials join fct_trial_results using (golden_set_id, trial_id)
        left join (
            select trial_id, array_agg(grader) as graders from fct_grades where score is not null group by all
        ) as graded using (trial_id)
        where golden_set_id = {golden_set_id} order by trial_id""")
    return [trial | {"tool_calls": calls[trial["trial_id"]]} for trial in trials]
