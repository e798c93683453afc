"""A canary in one run."""

from dataclasses import dataclass

from liftgate.design.plan import Experiment, plan_step
from liftgate.design.project import Project
from liftgate.logs.canaries import Rollout


@dataclass(frozen=True)
class Canary:
    rollout: Rollout
    tests: list[Experiment]
    """One for each step that has begun."""

    @property
    def name(self) -> str:
        return self.rollout.name


def plan_canary(project: Project, rollout: Rollout) -> Canary:
    # No file's name has a slash, so no experiment has a step's name.
    tests = [
        plan_step(
            project, f"{rollout.name}/{run.number}", rollout.design.step_design(run.step, run.first, run.end), run.looks
        )
        for run in rollout.steps
    ]
    return Canary(rollout, tests)
