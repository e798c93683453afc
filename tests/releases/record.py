"""Adds a release to the test of the two promises: `make record-release COMMIT=...`."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def record(commit):
    """Unpacks the commit, and starts a Python that imports Liftgate from there."""
    name = subprocess.check_output(["git", "rev-parse", "--short=7", f"{commit}^{{commit}}"], cwd=ROOT, text=True)
    if (target := HERE / name.strip()).exists():
        sys.exit(f"{target.relative_to(ROOT)} exists. A release is recorded once.")
    with tempfile.TemporaryDirectory() as scratch:
        code, archive = Path(scratch, "code"), Path(scratch, "code.zip")
        subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, code)
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("LIFTGATE_", "OPENAI_"))}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, (code / "pipeline", HERE.parent)))
        script = "import sys; from releases.record import record_here; record_here(sys.argv[1])"
        subprocess.run([sys.executable, "-c", script, scratch], env=environment, cwd=scratch, check=True)
        shutil.copytree(Path(scratch, "record"), target)
    print(f"Recorded {target.relative_to(ROOT)}. Commit it.")


def record_here(scratch):
    import liftgate
    from releases.project import write_project
    from releases.results import gate_codes, published, served
    from releases.surface import documented, surface_of

    code, kept = Path(scratch, "code"), Path(scratch, "record")
    project = kept / "project"
    assert Path(liftgate.__file__).is_relative_to(code), f"{liftgate.__file__} is not the release's code"
    results = write_project(project, (code / "docs/tutorial.md").read_text())
    results |= {"active_variant": liftgate.active_variant(project), "served": served(project)}
    results |= {"gate_codes": gate_codes(project), "tables": published(project)}
    surface = documented(surface_of(project, code / "docs"), code / "docs")
    for name, content in (("published", results), ("surface", surface)):
        (kept / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
    for cache in (project / ".liftgate", project / "reports", *project.rglob("__pycache__")):
        shutil.rmtree(cache)
    (project / "liftgate.duckdb").unlink()
    _require_nothing_local(kept, [scratch, str(ROOT), sys.prefix, f"{Path.home()}/", f'"{getpass.getuser()}"'])


def _require_nothing_local(folder, words):
    import pyarrow.parquet as pq

    for path in filter(Path.is_file, folder.rglob("*")):
        is_parquet = path.suffix == ".parquet"
        content = json.dumps(pq.read_table(path).to_pylist(), default=str).encode() if is_parquet else path.read_bytes()
        assert not (found := [word for word in words if word.encode() in content]), f"{path} holds {found}"


if __name__ == "__main__":
    record(sys.argv[1])
