"""What the user said and what the agent answered, as each tracing convention records them in a span."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Attributes = Mapping[str, Any]
USER_ROLES = ("user", "human")


def input_of(attributes: Attributes) -> str | None:
    """The user's last message, because the earlier ones belong to earlier turns."""
    messages = [
        *_listed(attributes, "gen_ai.input.messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages"),
        *_numbered(attributes, r"(?:gen_ai\.prompt|llm\.input_messages)"),
    ]
    return _last_text([said for said in messages if said.get("role") in USER_ROLES]) or _value(attributes, "input")


def output_of(attributes: Attributes) -> str | None:
    messages = [
        *_listed(attributes, "gen_ai.output.messages", "gcp.vertex.agent.llm_response"),
        *_numbered(attributes, r"(?:gen_ai\.completion|llm\.output_messages)"),
    ]
    return _last_text(messages) or attributes.get("ai.response.text") or _value(attributes, "output")


def _value(attributes: Attributes, side: str) -> str | None:
    """That of a model call is the provider's whole request or response, with the prompt that tells the arm."""
    value = attributes.get(f"{side}.value")
    return value if isinstance(value, str) and attributes.get("openinference.span.kind") != "LLM" else None


def _listed(attributes: Attributes, *keys: str) -> Iterator[dict[str, Any]]:
    for key in keys:
        try:
            given = attributes[key]
            given = json.loads(given) if isinstance(given, str) else given
        except (KeyError, ValueError):
            # Exporters cut long attributes short. The import counts the turns that are left without text.
            continue
        if isinstance(given, dict) and "role" in given:
            given = [given]
        elif isinstance(given, dict):
            given = given.get("contents") or given.get("messages") or [given.get("content")]
        if isinstance(given, list):
            yield from (message for message in given if isinstance(message, dict))


def _numbered(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    messages: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := re.fullmatch(rf"{prefix}\.(\d+)\.(?:message\.)?(role|content|contents\.\d+\.\w+\.text)", key):
            message = messages.setdefault(int(found[1]), {"parts": []})
            if found[2] == "role":
                message["role"] = value
            else:
                message["parts"].append({"text": value})
    return [messages[number] for number in sorted(messages)]


def _last_text(messages: list[dict[str, Any]]) -> str | None:
    return next(filter(None, map(_text, reversed(messages))), None)


def _text(message: dict[str, Any]) -> str:
    parts = message.get("parts") or message.get("content") or []
    if isinstance(parts, str):
        return parts
    said = (part for part in parts if isinstance(part, dict) and part.get("type", "text") == "text")
    return "".join(str(part.get("text") or part.get("content") or "") for part in said if not part.get("thought"))
