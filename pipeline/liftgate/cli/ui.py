"""liftgate ui"""

from typing import Annotated

import typer

from liftgate.cli.options import ProjectOption
from liftgate.cli.ports import listen
from liftgate.design.project import Folder


def ui(
    project: ProjectOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000,
) -> None:
    """Open Dagster on the project, on 127.0.0.1."""
    from liftgate.orchestration.ui import HOST, serve

    folder = Folder.locate(project)
    folder.design_files()
    listen(HOST, port).close()
    print(f"Dagster is starting at http://{HOST}:{port}. Ctrl-C stops it.", flush=True)
    serve(folder, port)
