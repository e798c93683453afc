"""The code location that workspace.yaml and `liftgate ui` load."""

import dagster as dg

from liftgate.design.project import Folder
from liftgate.orchestration.definitions import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions(Folder.locate())
