"""Installs Liftgate into a fresh environment and runs the demo elsewhere: check_install.py [REQUIREMENT].

Without an argument it builds and installs the wheel. Fails if the demo uses the network or writes into the environment.
"""

import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NETWORK_WATCH = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print("Network call:", event, arguments, file=sys.__stderr__, flush=True)
        os._exit(99)

sys.addaudithook(watch)
"""


def build_wheel(folder: Path) -> str:
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, stdout=subprocess.DEVNULL)
    (wheel,) = folder.glob("*.whl")
    if strays := [name for name in zipfile.ZipFile(wheel).namelist() if "/target/" in name or name.endswith(".log")]:
        sys.exit(f"The wheel holds build output: {strays}")
    return str(wheel)


def snapshot(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def main(scratch: Path) -> None:
    requirement = sys.argv[1] if len(sys.argv) > 1 else build_wheel(scratch / "dist")
    environment, elsewhere = scratch / "environment", scratch / "elsewhere"
    venv.create(environment, with_pip=True)
    pip = [environment / "bin/python", "-m", "pip", "install", "-qq"]
    subprocess.run([*pip, "--constraint", ROOT / "requirements.lock", requirement], check=True)
    elsewhere.mkdir()
    (scratch / "sitecustomize.py").write_text(NETWORK_WATCH)
    before = snapshot(environment)
    for arguments in (["demo"], ["gate", "triage_v2", "--project", "data/demo"], ["init", "--project", "new"]):
        variables = {"PATH": os.defpath, "HOME": str(elsewhere), "PYTHONPATH": str(scratch)}
        subprocess.run([environment / "bin/liftgate", *arguments], cwd=elsewhere, env=variables, check=True)
    if written := snapshot(environment) ^ before:
        sys.exit(f"Liftgate wrote into its environment: {sorted(written)[:5]}")
    print("The installed package runs, offline and without writing into its environment.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
