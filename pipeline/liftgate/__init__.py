"""Liftgate tells a team whether a new version of their LLM agent should ship.

The names in `__all__`, here and in `liftgate.adk` and `liftgate.testing`, are the public Python surface.
Everything else may change.
"""

from liftgate.agent.active import active_variant
from liftgate.agent.answer import Answer
from liftgate.agent.assignment import assign
from liftgate.agent.logger import Logger
from liftgate.agent.serving import Served, serve
from liftgate.agent.shadow.tee import Shadow
from liftgate.errors import LiftgateError
from liftgate.project import Project

__all__ = ["Answer", "LiftgateError", "Logger", "Project", "Served", "Shadow", "active_variant", "assign", "serve"]
