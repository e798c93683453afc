"""One case of a golden set."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any

from liftgate.design.log_columns import column_key

Message = dict[str, Any]
DEFAULT_MAX_TURNS = 6


@dataclass(frozen=True)
class Case:
    id: str
    input_text: str
    """As the file has it, so a list of messages is JSON. It is empty when `messages` or `user` stands in its place."""
    expected_output: str | None
    scoring_criteria: str | None
    further: dict[str, str]
    """The file's other columns, as text."""
    typed: dict[str, str] = dataclass_field(default_factory=dict)
    """The JSON of those that the file has as a number, a boolean, a list or a mapping."""

    @property
    def texts(self) -> dict[str, Any]:
        """The form that digests are made of."""
        standard = ("id", "input_text", "expected_output", "scoring_criteria")
        return self.further | {name: getattr(self, name) for name in standard}

    @property
    def values(self) -> dict[str, Any]:
        return self.texts | {name: json.loads(text) for name, text in self.typed.items()}

    def value(self, name: str) -> Any:
        """Return a field however it is spelled. A table can hold a list or a mapping only as JSON in a cell."""
        given = next((item for key, item in self.values.items() if column_key(key) == column_key(name)), None)
        nested = parsed(given) if isinstance(given, str) else None
        return given if nested is None else nested

    def as_dict(self) -> dict[str, Any]:
        """As users' functions get it. Each call makes a new one."""
        given = self.values
        given["input_text"] = as_messages(self.input_text) or self.input_text or last_said(self.messages)
        if "messages" not in given or as_messages(self.field("messages")):
            given["messages"] = self.messages
        return given

    @property
    def messages(self) -> list[Message]:
        """What the agent is first given. It is empty when the simulated user speaks first."""
        if listed := as_messages(self.input_text):
            return listed
        earlier = as_messages(self.field("messages")) or []
        is_new = self.input_text and not (earlier and last_said(earlier[-1:]) == self.input_text)
        return [*earlier, {"role": "user", "content": self.input_text}] if is_new else earlier

    @property
    def user(self) -> dict[str, Any] | None:
        """What the simulated user is told, if the case has one."""
        given = parsed(self.field("user"))
        return given if isinstance(given, dict) and given.get("goal") else None

    @property
    def max_turns(self) -> int:
        """How often the agent answers at most. It is 0 when the file's value is no whole number."""
        if not self.user:
            return 1
        given = self.user.get("max_turns")
        text = str(DEFAULT_MAX_TURNS if given is None else given).removesuffix(".0")
        return int(text) if text.isdecimal() else 0

    @property
    def shown_input(self) -> str:
        """For judges and people."""
        if self.input_text and len(self.messages) == 1:
            return self.input_text
        return json.dumps(self.messages or self.user, ensure_ascii=False)

    def field(self, name: str) -> str | None:
        """As text. A name with a dot reads a field inside another."""
        fields = {column_key(key): value for key, value in self.texts.items()}
        fields = {"caseid": self.id, "input": self.input_text} | fields
        if column_key(name) in fields or "." not in name:
            return fields.get(column_key(name))
        first, *rest = name.split(".")
        value = parsed(fields.get(column_key(first)))
        for part in rest:
            inside = value if isinstance(value, dict) else {}
            value = next((item for key, item in inside.items() if column_key(key) == column_key(part)), None)
        return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def parsed(text: str | None) -> Any:
    """The list or mapping that a text spells in JSON, or else None."""
    if text and text[0] in "[{":
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def labels_of(value: str | None) -> list[str]:
    """A case whose value of a dimension is a list is in each item's segment."""
    items = listed if isinstance(listed := parsed(value), list) else [value]
    return [str(item) for item in items if item is not None] or ["(none)"]


def as_messages(text: str | None) -> list[Message] | None:
    given = parsed(text)
    if not isinstance(given, list) or not given or not all(isinstance(row, dict) and row.get("role") for row in given):
        return None
    # A file's columns give every message the keys that any has.
    return [{key: value for key, value in row.items() if value is not None or key == "content"} for row in given]


def text_of(content: Any) -> str:
    """A message's content may be a list of parts."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    parts = (part if isinstance(part, dict) else {"text": part} for part in content)
    return "".join(str(part.get("text") or "") for part in parts if part.get("type", "text").endswith("text"))


def last_said(messages: list[Message]) -> str:
    return next((text_of(message.get("content")) for message in reversed(messages) if message["role"] == "user"), "")


def as_reported(call: Mapping[str, Any]) -> dict[str, Any]:
    """Return a logged tool call as an agent reports it, with values in the place of their JSON."""
    given = {key: text for key in ("arguments", "result") if (text := call.get(key))}
    values = {key: text if (value := parsed(text)) is None else value for key, text in given.items()}
    return {"tool": call["tool"], "status": call.get("status") or "ok", **values}
