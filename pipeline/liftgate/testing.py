"""For a team's own tests."""

import os
from pathlib import Path

from liftgate.progress import silently

__all__ = ["assert_no_regression"]


def assert_no_regression(
    experiment: str, *, project: str | os.PathLike[str] | None = None, arm: str | None = None, run_trials: bool = True
) -> None:
    """Evaluate an offline design, and fail with its reason unless `arm`, or every candidate, ships.

    An inconclusive result fails too. With `run_trials=False` only the trials already in the logs are judged.
    """
    __tracebackhide__ = True
    from liftgate.design.project import Folder, load_project
    from liftgate.warehouse.publishing.reader import decisions_on, read_latest
    from liftgate.workflows.evaluating import evaluate_and_publish
    from liftgate.workflows.refresh import refresh

    folder = Folder.locate(Path(project) if project else None)
    if run_trials:
        evaluate_and_publish(folder, experiment, silently)
    else:
        refresh(load_project(folder), silently)
    if held := [row for row in decisions_on(read_latest(folder), experiment, arm) if row.decision != "ship"]:
        raise AssertionError("\n".join(f"{experiment}, {row.arm}: {row.decision}. {row.reason}" for row in held))
