"""Doing what a page of the docs says."""

import re
import shlex
import subprocess
import sys


def follow(page, project):
    """Saves each file and runs each command, in order. Returns how many commands there were."""
    commands = 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S):
        if language != "console":
            project.write(block.partition("\n")[0].removeprefix("# "), block)
            continue
        for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
            printed = _run(project, *shlex.split(command))
            assert [line for line in expected.splitlines() if line not in printed] == [], printed
            commands += 1
    return commands


def _run(project, program, *arguments):
    if program == "liftgate":
        outcome = project.command(*arguments)
        return outcome.out + outcome.err
    assert program == "python"
    return subprocess.check_output([sys.executable, *arguments], cwd=project.root, text=True)
