"""Gemini's token counts and a tool's result, as the logs have them."""

from collections.abc import Mapping
from typing import Any


def gemini_usage(usage: Mapping[str, Any]) -> dict[str, int]:
    """Its prompt count includes cached tokens, but its candidates' count leaves out the thinking."""
    counts = {
        name.removesuffix("_token_count"): int(n) for name, n in usage.items() if name.endswith("_token_count") and n
    }
    if "prompt" not in counts:
        return {}
    return {
        "input_tokens": counts["prompt"] + counts.get("tool_use_prompt", 0),
        "cached_tokens": counts.get("cached_content", 0),
        "output_tokens": _output(counts),
    }


def _output(counts: Mapping[str, int]) -> int:
    answer, thoughts = counts.get("candidates", 0), counts.get("thoughts", 0)
    # ADK's adapters for other providers count the thinking in both, which the total gives away.
    return answer if counts.get("total") == counts["prompt"] + answer else answer + thoughts


def tool_status(result: object) -> str:
    """Tools often return their failure rather than raise it."""
    fields = result if isinstance(result, Mapping) else {}
    is_flagged = any(fields.get(name) for name in ("error", "isError", "is_error"))
    return "error" if is_flagged or str(fields.get("status")).lower() == "error" else "ok"
