"""What a decision rests on besides the logs and the design's registered criteria."""

from collections.abc import Iterable

from liftgate.design.digests import digest
from liftgate.design.offline import OfflineDesign
from liftgate.design.prices import as_written
from liftgate.design.project import SETTINGS_FILE, Folder, Project
from liftgate.design.variants import current_digest

KEYS = {"logged_as", "salt", "cuped", "same_model", "srm_alpha", "variants", "session_gap", "accept"}
KEYS |= {"unit", "population", "trigger", "trusted_grader"}
KEYS |= {"cases", "agent", "judge", "scoring_criteria", "trials", "timeout_seconds"}
SETTINGS_PARTS = [f"`{key}` in {SETTINGS_FILE}" for key in ("logs", "prices")]


def file_digests(folder: Folder, labels: Iterable[str]) -> dict[str, str | None]:
    paths = {label: folder.root / label for label in labels}
    return {label: digest(path.read_bytes().splitlines()) if path.is_file() else None for label, path in paths.items()}


def basis(project: Project, name: str) -> dict[str, str | None]:
    """A digest of each part, under the name by which a message calls it."""
    design, settings = project.designs[name], project.settings
    given = design.model_dump(include=KEYS, exclude_defaults=True, mode="json")
    parts: dict[str, str | None] = {f"its `{key}`": digest(value) for key, value in given.items()}
    # Where the files lie differs from machine to machine.
    logs = {log: own.model_dump(exclude={"path"}, exclude_defaults=True) for log, own in settings.logs.items()}
    prices = {model: as_written(own) for model, own in settings.prices.items()}
    parts |= zip(SETTINGS_PARTS, map(digest, ({log: own for log, own in logs.items() if own}, prices)), strict=True)
    if isinstance(design, OfflineDesign):
        parts |= {f"variants/{arm}.yaml": current_digest(project.folder, arm) for arm in design.logged_arms}
        if design.cases:
            parts |= file_digests(project.folder, [design.cases])
    return parts
