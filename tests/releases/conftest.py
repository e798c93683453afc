import json
import lzma
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from releases.public import liftgate
from releases.results import gate_codes, published

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path_factory):
    """A copy of the release's project after an upgrade and one run, and the release's own record."""
    kept, project = request.param, tmp_path_factory.mktemp("release") / "project"
    shutil.copytree(kept / "project", project)
    (project / "liftgate.duckdb").write_bytes(lzma.decompress((kept / "liftgate.duckdb.xz").read_bytes()))
    codes_before_the_run = gate_codes(project)
    run = liftgate("run", "--project", project)
    assert run.code == 0, run.err
    return SimpleNamespace(
        kept=kept,
        project=project,
        codes_before_the_run=codes_before_the_run,
        tables_today=published(project),
        surface=json.loads((kept / "surface.json").read_text()),
        **json.loads((kept / "published.json").read_text()),
    )
