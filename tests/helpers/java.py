import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_java(classes, name, *arguments, given=b""):
    """Compiles a class of tests/java with the example in docs/java."""
    if not shutil.which("javac"):
        pytest.skip("needs a JDK")
    subprocess.run(
        ["javac", "-d", classes, ROOT / "docs/java/LiftgateLog.java", ROOT / f"tests/java/{name}.java"], check=True
    )
    return subprocess.run(
        ["java", "-cp", classes, name, *arguments], input=given, capture_output=True, check=True
    ).stdout.decode()
