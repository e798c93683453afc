"""Reading the golden sets' marts into each one's evidence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from liftgate.decide.behaviour import Turn
from liftgate.decide.fingerprints import Trace
from liftgate.decide.golden_sets.draws import draw_key
from liftgate.decide.golden_sets.evidence import (
    Cases,
    CaseSums,
    Conflict,
    ContractCount,
    FutureCount,
    GoldenSetEvidence,
    GraderPair,
    PricedModel,
    Reach,
    Step,
)
from liftgate.design.plan import GoldenSet
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import Marts, logs_present
from liftgate.warehouse.turn_traces import to_trace
from liftgate.warehouse.working import Connection


def read_golden_sets(
    engine: Engine, connection: Connection, golden_sets: Sequence[GoldenSet], turns: Sequence[Turn]
) -> list[GoldenSetEvidence]:
    if not golden_sets:
        return []
    marts, present = Marts(engine, "golden_set_id"), logs_present(connection)
    problems = dict(
        connection.execute("select golden_set_id, min(problem) from plan.output_breaches group by all").fetchall()
    )
    paths = [(str(turn.invocation_key), tuple(turn.trace.tools)) for turn in turns]
    production = Reach(marts.typed("step_counts", None, Step), paths)
    found = []
    for id_, golden_set in enumerate(golden_sets):
        arms: list[Cases] = [{} for _ in golden_set.design.logged_arms]
        for row in marts.rows("case_sums", id_):
            arm_index, case_id = row.pop("arm_index"), row.pop("case_id")
            arms[arm_index][case_id] = CaseSums(**row)
        draws: list[Cases] = [{} for _ in arms]
        for row in marts.rows("draw_sums", id_):
            arm_index, number = row.pop("arm_index"), row.pop("draw")
            draws[arm_index][draw_key(number)] = CaseSums(**row)
        traces: dict[int, list[Trace]] = defaultdict(list)
        for row in marts.rows("trial_traces", id_):
            traces[row["arm_index"]].append(to_trace(row["case_id"], row))
        counts = marts.rows("trial_counts", id_)
        unusable = [row for row in marts.rows("unusable_counts", id_) if row["unusable"]]
        reach = Reach(
            marts.typed("step_counts", id_, Step),
            [(row["case_id"], tuple(row["tools"] or ())) for row in marts.rows("golden_set_paths", id_)],
            {row["name"]: (row["lowest"], row["highest"]) for row in marts.rows("boundary_ranges", id_)},
        )
        found.append(
            GoldenSetEvidence(
                arms,
                present,
                [row["arm"] for row in counts if row["arm"]],
                {row["log"]: row["unusable"] / row["delivered"] for row in unusable},
                marts.typed("contract_counts", id_, ContractCount),
                marts.typed("grader_pairs", id_, GraderPair),
                traces,
                reach,
                production,
                {status: sum(row[status] for row in counts) for status in ("shed", "expired")},
                draws,
                marts.typed("future_counts", id_, FutureCount),
                marts.typed("priced_models", id_, PricedModel),
                sorted(marts.typed("trial_conflicts", id_, Conflict), key=lambda one: (one.trial_id, one.log)),
                problems.get(id_),
            )
        )
    return found


def read_answers(engine: Engine, golden_set_id: int) -> list[dict[str, Any]]:
    """The trials that count and can be graded, with the graders that have scored each."""
    return engine.rows(
        f"""select invocation_id, 'ok' as status, arm, case_id, input, expected_output, output, graders
        from gradable_trials where golden_set_id = {golden_set_id} order by trial_id""",
    )
