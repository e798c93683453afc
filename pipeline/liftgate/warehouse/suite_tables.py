"""The offline designs as rows of the `plan` schema. Their models are built whole on each run."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from liftgate.design.calendar import ONE_DAY, midnight_us
from liftgate.design.fields import fold
from liftgate.design.plan import Suite
from liftgate.design.project import Project
from liftgate.design.shadow import ShadowDesign

OWN_SCORE = "trials.score"
TABLES = {
    "suites": """suite_id int, logged_as varchar, from_us bigint, until_us bigint, pass_mark double,
        max_score double, grader varchar, trusted_grader varchar, has_cases boolean,
        is_sequential boolean, harness varchar, future_us bigint""",
    "suite_arms": "suite_id int, arm_index int, arm varchar",
    "suite_cases": "suite_id int, case_id varchar",
    "contracts": """suite_id int, contract_index int, is_hard boolean, reads_tools boolean, reads_output boolean,
        max_steps double, max_cost_usd double, max_latency_ms double""",
    "contract_tools": "suite_id int, contract_index int, rule varchar, tool varchar, earlier_tool varchar",
    "boundaries": "suite_id int, name varchar, tool varchar, position int",
}


def suite_rows(project: Project, suites: Sequence[Suite], future_us: int) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for id_, suite in enumerate(suites):
        design = suite.design
        first, last = (design.start, design.end) if isinstance(design, ShadowDesign) else (None, None)
        last = min(filter(None, (last, suite.through)), default=None)
        period = [day and midnight_us(day) for day in (first, last and last + ONE_DAY)]
        graders = fold(design.grader or OWN_SCORE), design.trusted_grader and fold(design.trusted_grader)
        scale = design.pass_mark, design.max_score
        yield (
            "suites",
            (
                id_,
                fold(design.logged_as),
                *period,
                *scale,
                *graders,
                suite.cases is not None,
                design.analysis == "sequential",
                design.harness if isinstance(design, ShadowDesign) else None,
                future_us,
            ),
        )
        yield from (("suite_arms", (id_, index, fold(arm))) for index, arm in enumerate(design.logged_arms))
        yield from (("suite_cases", (id_, case_id)) for case_id in suite.cases or ())
        for index, one in enumerate(design.contracts.values()):
            limits = one.max_steps, one.max_cost_usd, one.max_latency_ms
            yield "contracts", (id_, index, one.severity == "hard", one.reads_tools, one.reads_output, *limits)
            rules = [("requires", tool, "") for tool in one.requires] + [("forbids", tool, "") for tool in one.forbids]
            rules += [("order", later, earlier) for earlier, later in pairwise(one.order)]
            yield from (("contract_tools", (id_, index, rule, fold(a), fold(b))) for rule, a, b in rules)
        for name in design.coverage.boundaries:
            tool, _, argument = name.partition(".")
            yield (
                "boundaries",
                (id_, name, fold(tool), project.argument_names.index(argument) + 1 if argument else None),
            )
