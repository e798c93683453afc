import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers.projects import Project
from releases.public import output_of
from releases.results import published

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path_factory):
    """A copy of the release's project after an upgrade and one run, and the release's own record."""
    kept, project = request.param, tmp_path_factory.mktemp("release") / "project"
    shutil.copytree(kept / "project", project)
    # This only saves the seconds in which dbt would parse its models.
    Project(project).share_parsed_models()
    output_of("run", "--project", project)
    return SimpleNamespace(
        kept=kept,
        project=project,
        tables_today=published(project),
        surface=json.loads((kept / "surface.json").read_text()),
        **json.loads((kept / "published.json").read_text()),
    )
