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
        *_listed(attributes, "gen_ai.input.messages", "gcp.vertex.agent.llm_request"),
        *_numbered(attributes, r"(?:gen_ai\.prompt|llm\.input_messages)"),
    ]
    return _last_text([one for one in messages if one.get("role") in USER_ROLES]) or _value(attributes, "input")


def output_of(attributes: Attributes) -> str | None:
    messages = [
        *_listed(attributes, "gen_ai.output.messages", "gcp.vertex.agent.llm_response"),
        *_numbered(attributes, r"(?:gen_ai\.completion|llm\.output_messages)"),
    ]
    return _last_text(messages) or _value(attributes, "output")


def _value(attributes: Attributes, side: str) -> str | None:
    """That of a model call is the provider's whole request or response, with the prompt that tells the arm."""
    value = attributes.get(f"{side}.value")
    return value if isinstance(value, str) and attributes.get("openinference.span.kind") != "LLM" else None


def _listed(attributes: Attributes, *keys: str) -> Iterator[dict[str, Any]]:
    for key in keys:
        try:
            given = _plain(attributes[key])
            given = json.loads(given) if isinstance(given, str) else given
        except (KeyError, ValueError):
            # Exporters cut long attributes short. The import counts the turns that are left without text.
            continue
        messages = given.get("contents") or [given.get("content")] if isinstance(given, dict) else given
        yield from (one for one in messages or () if isinstance(one, dict))


def _plain(value: Any) -> Any:
    """OTLP's form of a list or a mapping, as Python's."""
    if not isinstance(value, dict):
        return value
    items = value.get("values") or []
    if items and "key" in items[0]:
        return {one["key"]: _plain(next(iter(one["value"].values()), None)) for one in items}
    return [_plain(next(iter(one.values()), None)) for one in items]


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
    said = (one for one in parts if isinstance(one, dict) and one.get("type", "text") == "text")
    return "".join(str(one.get("text") or one.get("content") or "") for one in said if not one.get("thought"))
