"""Rules that every trial or live turn must keep, and what a golden set should cover."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from liftgate.design.expressions import Expression
from liftgate.design.fields import KeyProblem, Names, Prose, Section, Text, with_json_types

MAX_RULES = 50
HARD_CONTRACTS, SOFT_VIOLATIONS = "hard_contracts", "soft_violation_rate"
UNCHECKED_TURNS = "unchecked_turns"
"""The key of `accept` that lets hard contracts pass on the turns that could be checked."""
PAST_VIOLATIONS = "past_violations"
"""The key of `accept` that sets aside violations which are on record, but no longer in the logs."""
UNKNOWN_USAGE = "unknown_usage"
"""The key of `accept` that counts the tokens and costs which calls do not show as 0."""
NEVER_FIX = " A `never` cannot be checked on a call whose value is missing, or is no number where it needs one."
UNCHECKED_SHARE_TO_WITHHOLD = 0.02
TRACE_MEASURES = ("steps", "model_calls", "tokens", "latency_ms", "input_length", "output_length")

# A pattern, a list or a condition.
NO_TOOLS_NAME = r"[*,;|?^$=<>\[\](){}\\]| (and|or) "

Most = Annotated[float, Field(ge=0)]
Tools = Annotated[Names, Field(max_length=200)]


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error}). Put it in single quotes.") from None
    return text


def _typed(value: Any) -> Any:
    """A schema tells 3 from "3", which the rest of a design does not. YAML reads its type `null` as nothing."""
    if isinstance(value, dict):
        return {str(key): "null" if key == "type" and item is None else _typed(item) for key, item in value.items()}
    return list(map(_typed, value)) if isinstance(value, list) else with_json_types(value)


def _schema(schema: dict[str, Any]) -> dict[str, Any]:
    # Imported here because it is slow to load, and few designs need it.
    from jsonschema import SchemaError, validators

    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a JSON Schema: {error.message[:200]}.") from None
    if re.search(r'"\$(ref|dynamicRef)": "[^#]', json.dumps(schema)):
        raise ValueError("refers to another document, which Liftgate does not fetch. Copy it under $defs.")
    return schema


Pattern = Annotated[Prose, AfterValidator(_pattern)]


class Contract(Section):
    severity: Literal["hard", "soft"] = "hard"
    requires: Tools = ()
    forbids: Tools = ()
    order: Tools = ()
    never: Expression | None = None
    max_steps: Most | None = None
    max_cost_usd: Most | None = None
    max_latency_ms: Most | None = None
    output_matches: Pattern | None = None
    output_avoids: Pattern | None = None
    output_schema: Annotated[dict[str, Any], BeforeValidator(_typed), AfterValidator(_schema)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True, exclude={"severity"}):
            raise ValueError("has no rule. Add one, such as {forbids: [delete_account]}.")
        if len(self.order) == 1:
            raise KeyProblem(("order",), "list at least two tools, the first to be called first.")
        return self

    @property
    def reads_tools(self) -> bool:
        return bool(self.requires or self.forbids or self.order or self.never) or self.max_steps is not None

    @property
    def logs(self) -> set[str]:
        """Those that it is checked on."""
        reads = {"trials": True, "tool_calls": self.reads_tools, "model_calls": self.max_cost_usd is not None}
        return {log for log, is_read in reads.items() if is_read}

    @property
    def turn_logs(self) -> set[str]:
        """Those that it is checked on in live traffic."""
        reads = {"exposures": True, "model_calls": self.max_latency_ms is not None, "transcripts": self.reads_output}
        return self.logs - {"trials"} | {log for log, is_read in reads.items() if is_read}

    @property
    def reads_output(self) -> bool:
        return (self.output_matches, self.output_avoids, self.output_schema) != (None, None, None)


def _can_match(contracts: dict[str, Contract]) -> dict[str, Contract]:
    """A rule that no turn or trial can break would pass every treatment."""
    for name, contract in contracts.items():
        for rule in ("requires", "forbids", "order"):
            if odd := next((tool for tool in getattr(contract, rule) if re.search(NO_TOOLS_NAME, tool)), None):
                fix = "List each whole name, as in [wipe, crm.drop]."
                raise KeyProblem((name, rule), f"{odd} is no tool's name. {fix}")
        for rule in ("output_matches", "output_avoids"):
            if "\b" in (getattr(contract, rule) or ""):
                fix = "Put the pattern in single quotes."
                raise KeyProblem((name, rule), f"in double quotes, \\b is a backspace. {fix}")
    return contracts


Contracts = Annotated[dict[Text, Contract], Field(max_length=MAX_RULES), AfterValidator(_can_match)]


class Coverage(Section):
    tools: Tools = ()
    models: Tools = ()
    boundaries: Annotated[dict[Text, tuple[float, float]], Field(max_length=MAX_RULES)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_measures(self) -> Self:
        for name, (low, high) in self.boundaries.items():
            if name not in TRACE_MEASURES and not all(name.partition(".")):
                fix = f"Write TOOL.ARGUMENT, or one of: {', '.join(TRACE_MEASURES)}."
                raise KeyProblem(("boundaries", name), f"is not a measure. {fix}")
            if low > high:
                raise KeyProblem(("boundaries", name), "write the low end first, such as [0, 500].")
        return self
