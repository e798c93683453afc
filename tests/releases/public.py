"""Using Liftgate as a user's program does. No test in this folder reads an internal module."""

import io
import json
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import yaml


def liftgate(*arguments):
    """`python -m liftgate`, in this process."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with patch.object(sys, "argv", ["liftgate", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            runpy.run_module("liftgate", run_name="__main__")
        except SystemExit as exit_:
            code = exit_.code or 0
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def output_of(*arguments):
    outcome = liftgate(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def query(project, sql):
    return json.loads(output_of("sql", sql, "--format", "json", "--project", project))


def write(path, content):
    """Writes text as it is, and a dictionary as YAML."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
