"""liftgate init"""

from datetime import UTC, datetime, timedelta
from importlib.resources import files
from string import Template
from typing import Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption
from liftgate.cli.printing import say
from liftgate.design.log_columns import LOG_COLUMNS
from liftgate.design.project import Folder
from liftgate.design.schema import schema_text

GOLDEN_SET = {
    "golden_set.yaml": "experiments/support.yaml",
    "agent.py.txt": "agent.py",
    "variant.yaml": "variants/agent.yaml",
    "cases.jsonl": "golden/support.jsonl",
}
NEXT = "Next: edit the design in experiments/, put each log in its folder under logs/, and run `liftgate run`."
NEXT_FOR_A_GOLDEN_SET = (
    "Next: call your agent in agent.py, write cases in golden/support.jsonl, and commit them. "
    "After a change, run `liftgate eval support --baseline HEAD`."
)


def init(
    project: ProjectOption = None,
    golden_set: Annotated[
        bool, typer.Option("--golden-set", help="Write a golden set with an example agent, in place of a live test.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Start a project, with a commented design. Files that exist are kept, but for the editors' schemas."""
    folder = Folder.locate(project)
    today = datetime.now(UTC).date()
    dates = {"start": today, "end": today + timedelta(13)}
    targets = {"liftgate.yaml": folder.settings, "gitignore": folder.root / ".gitignore"}
    if golden_set:
        targets |= {template: folder.root / name for template, name in GOLDEN_SET.items()}
    elif not any(folder.experiments.glob("*.y*ml")):
        targets["design.yaml"] = folder.experiments / "triage.yaml"
    for directory in (folder.experiments, *(folder.logs / log for log in LOG_COLUMNS)):
        directory.mkdir(parents=True, exist_ok=True)
    lines = []
    for template, target in targets.items():
        if target.exists():
            lines.append(f"Kept {target}")
        else:
            text = files("liftgate.cli").joinpath("templates", template).read_text(encoding="utf-8")
            text += "logs/\n" if golden_set and template == "gitignore" else ""
            target.parent.mkdir(exist_ok=True)
            target.write_text(Template(text).substitute(dates), encoding="utf-8")
            lines.append(f"Wrote {target}")
    # Always, so that running it again brings them up to this version.
    (folder.root / "schemas").mkdir(exist_ok=True)
    for subject in ("design", "settings"):
        (folder.root / f"schemas/{subject}.json").write_text(schema_text(subject), encoding="utf-8")
    lines.append(f"Wrote {folder.root / 'schemas'}, from which editors complete the keys")
    lines.append(NEXT_FOR_A_GOLDEN_SET if golden_set else NEXT)
    say("\n".join(lines), as_json, project=folder.root)
