"""What a decision rests on besides the logs and the design's registered criteria."""

from liftgate.design.digests import digest
from liftgate.design.file_digests import file_digests
from liftgate.design.offline import OfflineDesign
from liftgate.design.prices import as_written
from liftgate.design.project import SETTINGS_FILE, Project
from liftgate.design.settings import OPENAI_KEY
from liftgate.design.variants import current_digest

KEYS = {"logged_as", "salt", "cuped", "same_model", "srm_alpha", "variants", "session_gap", "accept"}
KEYS |= {"unit", "population", "trigger", "trusted_grader"}
KEYS |= {"cases", "agent", "judge", "scoring_criteria", "trials", "timeout_seconds"}
GOLDEN_SET_KEYS = {"graders", "agent_files", "simulated_user", "python", "setup", "teardown"}
SETTINGS_PARTS = [f"`{key}` in {SETTINGS_FILE}" for key in ("logs", "prices")]


def basis(project: Project, name: str) -> dict[str, str | None]:
    """A digest of each part, under the name by which a message calls it."""
    design, settings = project.designs[name], project.settings
    keys = KEYS | GOLDEN_SET_KEYS if isinstance(design, OfflineDesign) else KEYS
    given = design.model_dump(include=keys, exclude_defaults=True, mode="json")
    for key in given.keys() & {"judge", "simulated_user"}:
        # Archives store these digests without this value, whether or not the design names it.
        if given[key].get("api_key_env") == OPENAI_KEY:
            del given[key]["api_key_env"]
    parts: dict[str, str | None] = {f"its `{key}`": digest(value) for key, value in given.items()}
    # Where the files lie differs from machine to machine.
    logs = {name: log.model_dump(exclude={"path"}, exclude_defaults=True) for name, log in settings.logs.items()}
    logs = {name: written for name, written in logs.items() if written}
    prices = {model: as_written(of_model) for model, of_model in settings.prices.items()}
    parts |= zip(SETTINGS_PARTS, (digest(logs), digest(prices)), strict=True)
    if isinstance(design, OfflineDesign):
        parts |= {f"variants/{arm}.yaml": current_digest(project.folder, arm) for arm in design.logged_arms}
        if design.cases:
            parts |= file_digests(project.folder.root, [design.cases])
    return parts
