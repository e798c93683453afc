"""An arm's configuration: variants/NAME.yaml."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any

import yaml

from liftgate.design.digests import digest
from liftgate.design.project import Folder
from liftgate.design.secrets import CREDENTIAL, secret_values
from liftgate.design.yaml_file import parse
from liftgate.errors import LiftgateError

DEFAULT_AGENT = "default"


@dataclass(frozen=True)
class Variant:
    name: str
    content: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(self.content)

    @property
    def agent(self) -> str:
        """Which of a team's agents this is a version of."""
        return str(self.content.get("agent") or DEFAULT_AGENT)


def load_variant(folder: Folder, name: str) -> Variant:
    path, label = folder.variant(name), f"variants/{name}.yaml"
    if not path.is_file():
        if path.with_suffix(".yml").is_file():
            raise LiftgateError(f"variants/{name}.yml: is not read. Rename it to {label}.")
        fix = "Write the arm's configuration there, such as its model and prompt."
        raise LiftgateError(f"{label}: does not exist. {fix}")
    # For its messages and limits. The agent gets numbers as numbers, which that reading does not give.
    parse(path, label)
    try:
        content = json.loads(json.dumps(yaml.safe_load(path.read_bytes()) or {}, default=str))
    except (TypeError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise LiftgateError(f"{label}: is not plain data ({cause}). Put its dates and signs in quotes.") from None
    text = json.dumps(content)
    named = [key for key in re.findall(r'"([^"]+)": "', text) if CREDENTIAL.search(key) and not key.endswith("_env")]
    if named or any(secret in text for secret in secret_values(os.environ)):
        found = f"has {named[0]}" if named else "has the value of a secret variable"
        fix = "Name its variable instead, as api_key_env does."
        raise LiftgateError(f"{label}: {found}, and variants are logged. {fix}")
    return Variant(name, content)


def save_variant(folder: Folder, variant: Variant) -> None:
    path = folder.variant(variant.name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(variant.content, sort_keys=False, allow_unicode=True), "utf-8")


def current_digest(folder: Folder, name: str) -> str | None:
    try:
        return load_variant(folder, name).digest
    except LiftgateError:
        return None


def current_variants(folder: Folder) -> tuple[list[Variant], list[str]]:
    """Those whose files can be read, and why each other cannot."""
    found, problems = [], []
    for name in sorted({path.stem for path in folder.root.glob("variants/[!.]*.y*ml")}):
        try:
            found.append(load_variant(folder, name))
        except LiftgateError as problem:
            problems.append(str(problem))
    return found, problems
