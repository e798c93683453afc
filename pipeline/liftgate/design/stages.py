"""The stages at which a variant is put to the test."""

from typing import Literal

Stage = Literal["golden_set", "shadow", "canary", "live"]

STAGE_OF_KIND: dict[str, Stage] = {"offline": "golden_set", "shadow": "shadow", "canary": "canary", "online": "live"}
"""In the order in which a variant goes through them."""
STAGE_NAMES = {"golden_set": "golden set", "shadow": "shadow", "canary": "canary", "live": "live test"}
