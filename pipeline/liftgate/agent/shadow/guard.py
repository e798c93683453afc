"""Keeps the candidate's process to its listed hosts and its own files, by Python's audit hooks.

It catches mistakes in Python code. Native code, or code that means to get out, can pass it.
"""

import os
import site
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

SYSTEM_FILES = (
    *("/usr", "/lib", "/sys", "/etc/ssl", "/etc/pki", "/etc/hosts", "/etc/resolv.conf", "/etc/localtime"),
    *("/etc/os-release", "/etc/mime.types", "/dev/null", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo"),
)
PRIVATE_PARTS = ("logs", "reports", "liftgate.duckdb", "liftgate.yaml")
PROGRAMS = (
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.fork",
    "os.forkpty",
    "os.kill",
    "os.killpg",
)
CHANGES = (
    "os.remove",
    "os.rename",
    "os.rmdir",
    "os.mkdir",
    "os.truncate",
    "os.chmod",
    "os.symlink",
    "os.link",
    "sqlite3.connect",
)
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")

Report = Callable[[str, str], None]
"""Told the kind of attempt, and its target."""


def install(hosts: Sequence[str], project: Path, hidden_variables: Sequence[str], report: Report) -> None:
    """For the rest of the process. Its working directory is its own to write in."""
    listed = {(host.strip("[]").lower(), int(port)) for host, _, port in (entry.rpartition(":") for entry in hosts)}
    reachable, scratch = set(listed), Path.cwd().resolve()
    libraries = [Path(top).resolve() for top in (sys.prefix, sys.base_prefix, *site.getsitepackages(), *SYSTEM_FILES)]
    code = [Path(top).resolve() for top in sys.path if top]
    look_up = socket.getaddrinfo

    def remembering(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        found = look_up(host, port, *arguments, **options)
        ports = [listed_port for name, listed_port in listed if name == _text(host)]
        reachable.update((str(address[0]), listed_port) for *_, address in found for listed_port in ports)
        return found

    def refuse(kind: str, target: object) -> None:
        report(kind, str(target))
        raise PermissionError(f"a shadow may not use the {kind} {target}")

    def may_read(path: Path) -> bool:
        if any(path.is_relative_to(top) for top in libraries if not project.is_relative_to(top)):
            return True
        if path.is_relative_to(project):
            parts = path.relative_to(project).parts
            return not any(part.startswith(".") for part in parts) and not set(parts[:1]) & set(PRIVATE_PARTS)
        return any(path.is_relative_to(top) and not path.name.startswith(".") for top in (*libraries, *code))

    def check_file(given: Any, *, is_write: bool) -> None:
        if isinstance(given, str | bytes | os.PathLike) and given != ":memory:":
            path = Path(os.fsdecode(given)).resolve()
            is_own = path.is_relative_to(scratch) or path == Path(os.devnull)
            # Libraries look for settings files that are not there, which is no attempt on anything.
            if not is_own and (is_write or (not may_read(path) and path.exists())):
                refuse("file", path)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check_file(arguments[0], is_write=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in SENDS and (address := arguments[1]) is not None:
            if not isinstance(address, tuple) or (_text(address[0]), address[1]) not in reachable:
                refuse("host", ":".join(map(str, address[:2])) if isinstance(address, tuple) else address)
        elif event in LOOKUPS and _text(arguments[0]) not in {host for host, _ in reachable}:
            refuse("host", _text(arguments[0]))
        elif event in CHANGES:
            for given in arguments[:2]:
                check_file(given, is_write=True)
        elif event in PROGRAMS and not _is_finding_a_library():
            refuse("program", event)

    socket.getaddrinfo = remembering
    _watch_variables(set(hidden_variables), report)
    sys.addaudithook(audit)


def _is_finding_a_library() -> bool:
    """Python itself runs ldconfig for that, as ordinary packages are imported."""
    return any(frame.f_globals.get("__name__") == "ctypes.util" for frame, _ in traceback.walk_stack(None))


def _text(host: Any) -> str:
    return (host.decode() if isinstance(host, bytes) else str(host)).lower()


def _watch_variables(hidden: set[str], report: Report) -> None:
    """They are not in this process at all. This only tells that they were asked for."""
    variables: Any = type(os.environ)
    get = variables.__getitem__

    def watched(self: Any, name: Any) -> Any:
        if name in hidden:
            report("variable", name)
        return get(self, name)

    variables.__getitem__ = watched
