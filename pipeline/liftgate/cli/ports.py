"""The port of a command that serves."""

import socket

from liftgate.errors import LiftgateError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise LiftgateError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
