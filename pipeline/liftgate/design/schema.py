"""JSON Schemas of designs and settings, for editors. They know the keys; only Liftgate checks how those agree."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from liftgate.design.key_meanings import MEANINGS
from liftgate.design.measures import BUILT_IN_SUMS, EVENT_SUMS
from liftgate.design.project import KINDS
from liftgate.design.settings import Settings

TEXT = {"type": ["string", "number", "boolean"]}
NAMES = {"anyOf": [TEXT, {"type": "array", "items": TEXT}]}
SUM = {
    "anyOf": [
        {"enum": list(BUILT_IN_SUMS)},
        {"type": "object", "properties": dict.fromkeys(EVENT_SUMS, NAMES), "additionalProperties": False},
    ]
}
# By the name of the function that reads a value: what that takes beyond the type that it gives.
ALSO_TAKEN: dict[str, JsonSchemaValue] = {
    "as_list": TEXT,
    "_spellings": {},
    "_number": {"type": "string", "pattern": "^[0-9.]+ ?%$"},
    "_as_tool": {"enum": ["read", "write", "escalate"]},
    "_as_grading": {"type": "string"},
    "_as_webhook": {"type": "string"},
}
# And those whose result says nothing of what is typed.
TAKEN: dict[str, JsonSchemaValue] = {
    "_duration": {"anyOf": [{"type": "string", "pattern": "^[0-9.]+ ?[smhdSMHD]$"}, {"const": 0}]},
    **{name: {"type": "string"} for name in ("parse_day_or_time", "_instant")},
    "_trials": {"anyOf": [{"type": "integer", "minimum": 1}, {"const": "auto"}]},
}
SHORTHANDS: dict[str, JsonSchemaValue] = {
    "_sum": SUM,
    "_values": {"anyOf": [{"const": "turn_latency_ms"}, SUM["anyOf"][1]]},
}
BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


class _AsTyped(GenerateJsonSchema):
    """Describes the YAML that people write, where pydantic describes the values that are made of it."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        name = schema["function"]["function"].__name__
        if name in TAKEN:
            return dict(TAKEN[name])
        made = super().function_before_schema(schema)
        if name == "_one_or_more":
            return {"anyOf": [made, made["items"]]}
        return {"anyOf": [made, ALSO_TAKEN[name]]} if name in ALSO_TAKEN else made

    def function_wrap_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [SHORTHANDS[schema["function"]["function"].__name__], super().function_wrap_schema(schema)]}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        return dict(TAKEN[schema["function"]["function"].__name__])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        # Liftgate reads every scalar as text, so `salt: 7` and `arms: [1, 2]` are right.
        return dict(TEXT)

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        # An empty value means the default.
        made = super().default_schema(schema)
        default = made.pop("default", None)
        shown = {"default": default} if isinstance(default, str | int | float) and default != "" else {}
        is_optional = {"type": "null"} in made.get("anyOf", [])
        return (made if is_optional else {"anyOf": [made, {"type": "null"}]}) | shown

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        made = super().model_schema(schema) | {"additionalProperties": False}
        for name in made["properties"].keys() & MEANINGS.keys():
            made["properties"][name]["description"] = MEANINGS[name]
        # The file's name is its default.
        return made | {"required": [name for name in made.get("required", []) if name != "logged_as"]}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        # Bounds on a value that a function reads come out under pydantic's own names.
        return {BOUNDS.get(key, key): value for key, value in super().generate_inner(schema).items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def design_schema() -> dict[str, Any]:
    """`kind` chooses among them."""
    adapters: Any = [(kind, "validation", TypeAdapter(model)) for kind, model in KINDS.items()]
    references, shared = TypeAdapter.json_schemas(adapters, schema_generator=_AsTyped)
    choices = [
        {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": reference}
        for (kind, _), reference in references.items()
    ]
    kind = {"properties": {"kind": {"enum": list(KINDS)}}, "required": ["kind"]}
    return {"title": "A Liftgate design", "type": "object", **kind, "allOf": choices, **shared}


def schema_text(subject: str) -> str:
    schema = design_schema() if subject == "design" else Settings.model_json_schema(schema_generator=_AsTyped)
    return json.dumps({"$schema": GenerateJsonSchema.schema_dialect} | schema, indent=1) + "\n"
