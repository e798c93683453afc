"""liftgate collect"""

import ipaddress
import os
import socket
from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.design.project import Folder, load_settings
from liftgate.errors import LiftgateError

TOKEN = "LIFTGATE_COLLECT_TOKEN"


def collect(
    project: ProjectOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")] = 4318,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Any address but loopback needs a token in {TOKEN}.")
    ] = "127.0.0.1",
) -> None:
    """Receive traces from any OpenTelemetry exporter over HTTP. Every run reads them."""
    from liftgate.sources.receiver import receive

    folder, token = Folder.locate(project), os.environ.get(TOKEN, "").strip()
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise LiftgateError(f"--host: {host} is not an IP address. Use one such as 127.0.0.1.") from None
    if not address.is_loopback and not token:
        raise LiftgateError(f"Anyone who reaches {host} could add turns to your tests. Set a token in {TOKEN}.")
    folder.design_files()
    settings, is_v6 = load_settings(folder).traces, address.version == 6
    try:
        listener = socket.create_server((str(address), port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise LiftgateError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
    url = f"http://{f'[{address}]' if is_v6 else address}:{listener.getsockname()[1]}/v1/traces"
    print(f"Receiving traces at {url}. Ctrl-C stops it.", flush=True)
    receive(folder, settings, token, listener)
