"""A person pausing, resuming or stopping a canary. It takes effect without a run."""

from datetime import UTC, datetime
from functools import partial

from liftgate.design.canary import CanaryDesign
from liftgate.design.project import Project
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import CanaryEvent, rollouts
from liftgate.logs.records import append_records, read_records
from liftgate.workflows.serving_file import serving_lock, withdraw

DONE = {"pause": "paused", "resume": "resumed", "stop": "stopped"}
EFFECTS = {
    "pause": "It keeps its share and is still rolled back on harm, but no step passes.",
    "resume": "Its steps can pass again.",
    "stop": "Everyone gets the control.",
}


def steer(project: Project, name: str, action: str, person: str, note: str | None) -> str:
    """Returns what was done."""
    folder, design = project.folder, project.design(name, CanaryDesign)
    with serving_lock(folder):
        now = datetime.now(UTC)
        rollout = next(one for one in rollouts(project, read_records(folder, CanaryEvent), now) if one.name == name)
        if (ending := rollout.ending) and (action, ending.event) != ("stop", "ship"):
            raise LiftgateError(
                f"{name} has already ended, with a {ending.event}. To try again, copy it to a new name."
            )
        if action != "stop" and rollout.is_paused == (action == "pause"):
            return f"{name} is {'already' if rollout.is_paused else 'not'} paused."
        detail = " ".join([f"{person} {DONE[action]} it.", *([f'"{note}"'] if note else []), EFFECTS[action]])
        event = CanaryEvent(
            now, name, action, now, max(len(rollout.steps), 1), rollout.share * (action != "stop"), detail, person
        )
        record = partial(append_records, folder, [event])
        if action == "stop":
            withdraw(folder, design.logged_as, record)
        else:
            record()
    return f"{name}: {detail}"
