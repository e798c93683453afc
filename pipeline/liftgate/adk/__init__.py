"""Running a test in a Google ADK agent. It needs the extra `adk`."""

from liftgate.adk.plugin import LiftgatePlugin

__all__ = ["LiftgatePlugin"]
