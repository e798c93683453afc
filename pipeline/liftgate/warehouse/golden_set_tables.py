"""The offline designs as rows of the `plan` schema. Their models are built whole on each run."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from liftgate.design.calendar import ONE_DAY, midnight_us
from liftgate.design.fields import fold
from liftgate.design.plan import GoldenSet
from liftgate.design.project import Project
from liftgate.design.shadow import HARNESS, ShadowDesign
from liftgate.warehouse.contract_tables import contract_rows, contract_tables

OWN_SCORE = "trials.score"
TABLES = {
    "golden_sets": """golden_set_id int, logged_as varchar, from_us bigint, until_us bigint, pass_mark double,
        max_score double, grader varchar, trusted_grader varchar, has_cases boolean,
        is_sequential boolean, harness varchar, any_harness varchar, future_us bigint, cases_file varchar,
        attempts_from_us bigint""",
    "golden_set_graders": "golden_set_id int, grader varchar, rubric_digest varchar, is_deciding boolean",
    "golden_set_arms": "golden_set_id int, arm_index int, arm varchar",
    "golden_set_cases": "golden_set_id int, case_id varchar",
    **contract_tables("", "golden_set_id"),
    "boundaries": "golden_set_id int, name varchar, tool varchar, position int",
}


def golden_set_rows(
    project: Project, golden_sets: Sequence[GoldenSet], future_us: int
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for id_, golden_set in enumerate(golden_sets):
        design = golden_set.design
        first, last = (design.start, design.end) if isinstance(design, ShadowDesign) else (None, None)
        last = min(filter(None, (last, golden_set.through)), default=None)
        period = [day and midnight_us(day) for day in (first, last and last + ONE_DAY)]
        graders = fold(design.grader or OWN_SCORE), design.trusted_grader and fold(design.trusted_grader)
        row = (
            id_,
            fold(design.logged_as),
            *period,
            design.pass_mark,
            design.max_score,
            *graders,
            golden_set.cases is not None,
            design.analysis == "sequential",
            design.harness if isinstance(design, ShadowDesign) else None,
            f"{HARNESS}%",
            future_us,
            design.cases and posixpath.normpath(design.cases),
            golden_set.attempts_from_us,
        )
        yield "golden_sets", row
        yield from (("golden_set_arms", (id_, index, fold(arm))) for index, arm in enumerate(design.logged_arms))
        yield from (("golden_set_cases", (id_, case_id)) for case_id in golden_set.cases or ())
        deciding = set(map(fold, design.deciding_graders))
        for grader in sorted({*deciding, *map(fold, design.graders)}):
            yield "golden_set_graders", (id_, grader, design.rubric_digest(grader), grader in deciding)
        yield from contract_rows("", id_, design.contracts.values())
        for name in design.coverage.boundaries:
            tool, _, argument = name.partition(".")
            position = project.argument_names.index(argument) + 1 if argument else None
            yield "boundaries", (id_, name, fold(tool), position)
