"""Whether a published decision is about the project as it now stands."""

import json

from liftgate.decide.registration import registered
from liftgate.decide.wording import listed
from liftgate.design.basis import basis
from liftgate.design.criteria import Criteria
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import CanaryEvent, has_stop
from liftgate.logs.evaluations import EvalRun, edited_files
from liftgate.logs.records import read_records
from liftgate.report.terminal import warn
from liftgate.warehouse.publishing.reader import read_latest, read_own, require_published
from liftgate.warehouse.result_tables import ExperimentRow


def require_current(folder: Folder, name: str, passing: list[str]) -> None:
    """`passing` are the decisions that would let a change through."""
    latest = read_latest(folder)
    require_published(name, latest.problems)
    if not folder.experiments.exists() and not folder.settings.exists():
        warn(f"Only {folder.published.name} is here, so the decision was not compared with the design.")
        return
    project, (published,) = load_project(folder), read_own(folder, ExperimentRow, name)
    project.design(name, Criteria)
    if published.registered != registered(project.designs[name]):
        raise LiftgateError(f"The design of {name} changed after its decision was published. Run `liftgate run`.")
    events = read_records(folder, CanaryEvent) if name in project.canaries else []
    if has_stop(row for row in events if row.experiment == name) and not has_stop(read_own(folder, CanaryEvent, name)):
        raise LiftgateError(f"{name} was stopped after its decision was published. Run `liftgate run`.")
    assert published.basis
    then, today = json.loads(published.basis), basis(project, name)
    changed = [part for part in then | today if then.get(part) != today.get(part)]
    # Code that was edited before the run is already a hold.
    checks = [(row.check_name, row.status) for row in latest.checks if row.experiment == name]
    is_held = ("stale_variants", "hold") in checks
    if not is_held and any(row.decision in passing for row in latest.decisions if row.experiment == name):
        changed += edited_files(folder, read_own(folder, EvalRun, name)).get(name, [])
    if changed:
        raise LiftgateError(
            f"{name}: {listed(dict.fromkeys(changed))} changed after its decision was published. Run `liftgate run`."
        )
