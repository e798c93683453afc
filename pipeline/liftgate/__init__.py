"""Liftgate tells a team whether a new version of their LLM agent should ship.

The names in `__all__` are the public Python surface. Everything else may change.
"""

from liftgate.agent.assignment import assign

__all__ = ["assign"]
