"""Reading the suites' marts into each one's evidence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from liftgate.decide.fingerprints import Trace
from liftgate.decide.suites.draws import draw_key
from liftgate.decide.suites.evidence import (
    Cases,
    CaseSums,
    ContractCount,
    FutureCount,
    GraderPair,
    Reach,
    Step,
    SuiteEvidence,
)
from liftgate.design.plan import Suite
from liftgate.warehouse.engines.base import Engine
from liftgate.warehouse.marts import Marts, logs_present
from liftgate.warehouse.turn_traces import Turn, to_trace
from liftgate.warehouse.working import Connection


def read_suites(
    engine: Engine, connection: Connection, suites: Sequence[Suite], turns: Sequence[Turn]
) -> list[SuiteEvidence]:
    if not suites:
        return []
    marts, present = Marts(engine, "suite_id"), logs_present(connection)
    problems = dict(
        connection.execute("select suite_id, min(problem) from plan.output_breaches group by all").fetchall()
    )
    paths = [(str(turn.invocation_key), tuple(turn.trace.tools)) for turn in turns]
    production = Reach(marts.typed("seen_steps", None, Step), paths)
    found = []
    for id_, suite in enumerate(suites):
        arms: list[Cases] = [{} for _ in suite.design.logged_arms]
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
            marts.typed("seen_steps", id_, Step),
            [(row["case_id"], tuple(row["tools"] or ())) for row in marts.rows("suite_paths", id_)],
            {row["name"]: (row["lowest"], row["highest"]) for row in marts.rows("boundary_reach", id_)},
        )
        found.append(
            SuiteEvidence(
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
                problems.get(id_),
            )
        )
    return found


def read_answers(engine: Engine, suite_id: int) -> list[dict[str, Any]]:
    """The trials that count and can be graded, with the graders that have scored each."""
    return engine.rows(
        f"""select invocation_id, 'ok' as status, arm, case_id, input, expected_output, output, graders
        from int_trials left join (
            select trial_id, array_agg(grader) as graders from int_grades where score is not null group by all
        ) using (trial_id) where suite_id = {suite_id} and is_ok order by trial_id""",
    )
