"""liftgate collect"""

import ipaddress
import os
from typing import Annotated

import typer

from liftgate.cli.options import PortOption, ProjectOption
from liftgate.cli.ports import listen
from liftgate.design.project import Folder, load_settings
from liftgate.errors import LiftgateError

TOKEN = "LIFTGATE_COLLECT_TOKEN"


def collect(
    project: ProjectOption = None,
    port: PortOption = 4318,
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
    settings, listener = load_settings(folder).traces, listen(str(address), port)
    in_url = f"[{address}]" if address.version == 6 else address
    url = f"http://{in_url}:{listener.getsockname()[1]}/v1/traces"
    print(f"Receiving traces at {url}. Ctrl-C stops it.", flush=True)
    receive(folder, settings, token, listener)
