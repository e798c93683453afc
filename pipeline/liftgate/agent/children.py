"""Starting a module of this package in a process of its own."""

import os
import sys
from pathlib import Path

PACKAGES = str(Path(__file__).resolve().parents[2])


def _python() -> str:
    if Path(sys.executable).name.lower().startswith("python"):
        return sys.executable
    # A server that embeds Python, such as uWSGI, names itself there.
    return str(Path(sys.exec_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}"))


def python_command(module: str, *options: str) -> list[str]:
    return [_python(), "-B", *options, "-X", "utf8", "-m", f"liftgate.agent.{module}"]


def python_variables() -> dict[str, str]:
    """All that such a process inherits."""
    return {"PYTHONPATH": PACKAGES} | {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
