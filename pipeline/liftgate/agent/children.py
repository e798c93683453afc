"""Processes that Liftgate starts, and the messages that it exchanges with them."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

PACKAGES = str(Path(__file__).resolve().parents[2])
ENDING_SECONDS = 5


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


class Child:
    """A process that reads and writes one JSON value a line."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | Path | None = None,
        stderr: int | None = None,
    ) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=stderr, text=True)
        self._listener: threading.Thread | None = None

    def send(self, line: str) -> None:
        # A process that has ended says so through its closed output.
        with suppress(OSError, ValueError):
            print(line, file=self.process.stdin, flush=True)

    def read(self) -> Any:
        """Wait for its next message. Return None once it has ended."""
        assert self.process.stdout
        with suppress(OSError, ValueError):
            return json.loads(self.process.stdout.readline())
        return None

    def listen(self, receive: Callable[[Any], None]) -> None:
        """Start a thread that passes each message to `receive`, and None at the end."""

        def pass_on() -> None:
            for message in iter(self.read, None):
                receive(message)
            self._close_output()
            receive(None)

        self._listener = threading.Thread(target=pass_on, daemon=True)
        self._listener.start()

    def stop(self, *, gently: bool) -> None:
        """With `gently`, the process gets a moment to finish after its input has closed."""
        assert self.process.stdin
        if not gently:
            self.process.kill()
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(ENDING_SECONDS)
        self.process.kill()
        self.process.wait()
        if self._listener:
            self._listener.join(ENDING_SECONDS)
        else:
            self._close_output()

    def _close_output(self) -> None:
        assert self.process.stdout
        self.process.stdout.close()
