"""A person pausing, resuming or stopping a canary. It takes effect without a run."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import yaml

from liftgate.design.canary import CanaryDesign
from liftgate.design.fields import choices
from liftgate.design.project import Folder, Project
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import CanaryEvent, rollouts
from liftgate.logs.canary_endings import DONE, read_events, readable_events, readable_records, write_marks
from liftgate.logs.records import append_records
from liftgate.workflows.serving_file import last_agents, serving_lock
from liftgate.workflows.withdrawing import NothingToEdit, withdraw

SAID = {
    "pause": ("paused", "It keeps its share and is still rolled back on harm, but no step passes."),
    "resume": ("resumed", "Its steps can pass again."),
    "stop": ("stopped", "Everyone gets the control."),
}


def pause_or_resume(project: Project, name: str, action: str, person: str, note: str | None) -> str:
    """Return what was done."""
    project.design(name, CanaryDesign)
    with serving_lock(project.folder):
        now = datetime.now(UTC)
        (rollout,) = (found for found in rollouts(project, read_events(project.folder), now) if found.name == name)
        if ending := rollout.ending:
            raise LiftgateError(
                f"{name} has already ended, with a {ending.event}. To try again, copy it to a new name."
            )
        if rollout.is_paused == (action == "pause"):
            return f"{name} is {'already' if rollout.is_paused else 'not'} paused."
        step, detail = max(len(rollout.steps), 1), _detail(action, person, note)
        append_records(project.folder, [CanaryEvent(now, name, action, now, step, rollout.share, detail, person)])
    return f"{name}: {detail}"


def stop(folder: Folder, name: str, person: str, note: str | None) -> str:
    """End a canary for good, whatever else is broken, and return what was done. It can be repeated."""
    with serving_lock(folder):
        events = [event for event in readable_events(folder) if event.experiment == name]
        written = _as_written(folder, name, has_begun=bool(events))
        ending, unrecorded = _record_stop(folder, name, events, person, note)
        # A file that was renamed since the last run is served under its old name.
        salts = {str(salt) for salt in (written.get("salt"), *(event.salt for event in events)) if salt}
        try:
            withdraw(folder, [ending], lambda period: period["salt"] in salts)
        except NothingToEdit:
            raise
        except (LiftgateError, OSError) as error:
            raise LiftgateError(
                f"{name} is stopped, but services may still serve it, because they could not be told: {error}\n"
                "Fix that, and run this again."
            ) from None
    return f"{name}: {ending.detail}{unrecorded}"


def _record_stop(
    folder: Folder, name: str, events: list[CanaryEvent], person: str, note: str | None
) -> tuple[CanaryEvent, str]:
    """Return the canary's ending, and what to say if that could not be recorded."""
    now, earlier = datetime.now(UTC), next((event for event in events if event.event in DONE), None)
    if earlier and (earlier.event == "rollback" or earlier in readable_records(folder)):
        return earlier, f" It had already been {DONE[earlier.event]}."
    at, step = earlier.happened_at if earlier else now, max((event.step for event in events), default=1)
    event = CanaryEvent(now, name, "stop", at, step, 0.0, _detail("stop", person, note), person)
    write_marks(folder, [event])
    try:
        append_records(folder, [event])
    except OSError as error:
        return event, f" Your name and note could not be recorded ({error.strerror or error}). Run this again later."
    return event, ""


def _as_written(folder: Folder, name: str, *, has_begun: bool) -> dict[str, Any]:
    """Return the design's keys, as far as they can be read. Raises if the name is no canary's."""
    files, keys = {path.stem: path for path in folder.experiments.glob("*.[yY]*[mM][lL]")}, dict[str, Any]()
    is_served = any(period.get("design") == name for periods in last_agents(folder).values() for period in periods)
    if name not in files and not has_begun and not is_served:
        raise LiftgateError(f"experiments/{name}.yaml: does not exist. {choices(name, sorted(files))}")
    with suppress(KeyError, OSError, TypeError, ValueError, yaml.YAMLError):
        keys = dict(yaml.load(files[name].read_bytes(), yaml.BaseLoader))
    if not has_begun and keys.get("kind") in ("online", "offline", "shadow"):
        raise LiftgateError(f"{name} is of kind {keys['kind']}, and this command is for canary designs.")
    return keys


def _detail(action: str, person: str, note: str | None) -> str:
    done, effect = SAID[action]
    return f'{person} {done} it. "{note}" {effect}' if note else f"{person} {done} it. {effect}"
