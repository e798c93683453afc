"""A span, and the names under which each tracing convention records what Liftgate reads."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from liftgate.design.log_columns import column_key
from liftgate.logs.importers.documents import as_object
from liftgate.logs.importers.otel_texts import input_of, output_of
from liftgate.logs.importers.runs import ODD_VALUES, Importing, Redact, as_text, redacted_arguments
from liftgate.logs.marks import NOT_KEPT
from liftgate.logs.usage import tool_status
from liftgate.logs.values import encodable

OWN = "liftgate."
"""Any attribute with this prefix is a column of the turn's exposure."""
FLAG = "feature_flag:"
"""An attribute with this prefix stands for a span's event, and has the variant of the flag that follows it."""
# Vercel's AI SDK puts one of these before the attributes that a caller gives it.
CALLERS = re.compile(r"^ai\.(telemetry\.metadata|settings\.context)\.")
# These stand for what a span says outside its attributes, or in text that is not kept.
SCOPE, DROPPED, PAUSED, FAILED = MARKS = tuple(f"liftgate:{name}" for name in ("scope", "dropped", "paused", "failed"))
# Frameworks raise these to wait for a person, or to hand over to another agent.
PAUSE = re.compile(r"\b(GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|ApprovalRequired|CallDeferred)\b")
FORGOTTEN = "liftgate:forgotten"
"""It takes the place of a forgotten id, and is the name of a span that was left blank."""


def _usage(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


INPUT = (
    *_usage("input_tokens", "prompt_tokens"),
    *("llm.token_count.prompt", "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
)
OUTPUT = (
    *_usage("output_tokens", "completion_tokens"),
    *("llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens"),
)
CACHED = (
    *_usage("cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "cached_tokens"),
    *_usage("input_tokens.cached", "details.cache_read_tokens", "details.cache_read_input_tokens"),
    *("llm.token_count.prompt_details.cache_read", "ai.usage.cachedInputTokens"),
    "ai.usage.inputTokenDetails.cacheReadTokens",
)
CACHE_WRITE = (
    *_usage("cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens"),
    *_usage("details.cache_write_tokens", "details.cache_creation_input_tokens"),
    *("llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens"),
)
TOTAL = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens")
THOUGHTS = _usage("experimental.reasoning_tokens")
REASONING = (*_usage("reasoning.output_tokens", "reasoning_tokens"), "ai.usage.reasoningTokens")
"""These should be a part of the output tokens."""
COST = _usage("cost")
NAMED_MODEL = ("gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
MODEL = (*NAMED_MODEL, "embedding.model_name")
TIER = (
    *("openai.response.service_tier", "gen_ai.openai.response.service_tier", "gen_ai.response.service_tier"),
    *("gen_ai.usage.service_tier", "openai.request.service_tier", "gen_ai.openai.request.service_tier"),
)
LANGFUSE_MODEL, LANGFUSE_USAGE = "langfuse.observation.model.name", "langfuse.observation.usage_details"
RESPONSE = ("gen_ai.response.id", "ai.response.id")
TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
TOOL_CALL = ("gen_ai.tool.call.id", "gen_ai.tool_call.id", "ai.toolCall.id")
ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments")
RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "output.value")
USER = ("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id", "userId", "user_id")
SESSION = ("session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id", "langfuse.session.id", "sessionId")
INVOCATION = ("liftgate.invocation_id", "gcp.vertex.agent.invocation_id")
OPERATION, KIND, REQUEST_TYPE = "gen_ai.operation.name", "openinference.span.kind", "llm.request.type"
ASKED, ANSWERED = TEXTS = ("liftgate.text.input", "liftgate.text.output")
RESULT = RESULTS[0]
TOOL_TEXTS = (*ARGUMENTS, RESULT)
RAW_TEXT = (*TEXTS, *TOOL_TEXTS)
# What users and models wrote is kept only as a transcript, which is redacted and expires.
SAID = re.compile(r"(input|output)\.value|messages|prompt(\.|$)|completion\.|llm_re(quest|sponse)|response\.text")
COUNTS = {*INPUT, *OUTPUT, *CACHED, *CACHE_WRITE, *TOTAL, *THOUGHTS, *REASONING, *COST}
READ = {*COUNTS, *MODEL, *RESPONSE, *TOOL, *TOOL_CALL, *ARGUMENTS, *USER, *SESSION, *INVOCATION}
READ |= {OPERATION, KIND, REQUEST_TYPE, *TIER, *MARKS}
USAGE = re.compile(r"token_count|usage.*token|(input|output|prompt|completion)_?tokens$", re.IGNORECASE)
LIMIT = re.compile(r"request\.|settings\.|max", re.IGNORECASE)
TELLING_NAME = re.compile(r"execute_tool|call_llm$|ai\.\w+(\.do\w+)?$|[\w.:-]+\.do(Generate|Stream)$")
MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str | None
    name: str
    began: datetime
    ended: datetime
    status: str
    attributes: dict[str, Any]
    revision: str = ""
    """Of a span that was exported twice, the higher one counts."""

    @property
    def key(self) -> str:
        return self.trace

    def get(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if name in self.attributes), None)

    @property
    def is_tool(self) -> bool:
        is_untyped = not self.get(OPERATION) and not self.get(KIND)
        return _says_tool(self.name, self.attributes) or (is_untyped and bool(self.get(*TOOL)))

    @property
    def is_model_call(self) -> bool:
        """Whether it says so. A span with usage and no call inside it is one too."""
        operation, kind = self.get(OPERATION), self.get(KIND)
        if self.name.startswith("ai.") and ".do" not in self.name:
            return False
        is_named = self.name == "call_llm" or self.name.endswith((".doGenerate", ".doStream"))
        is_unnamed_call = not operation and not kind and (is_named or self.get(*INPUT, REQUEST_TYPE))
        return not self.is_tool and bool(operation in MODEL_OPERATIONS or kind == "LLM" or is_unnamed_call)

    @property
    def is_embedding(self) -> bool:
        return "embed" in f"{self.get(OPERATION)} {self.get(KIND)} {self.name}".lower()

    @property
    def telling_name(self) -> str:
        """It is as much of the name as Liftgate reads. The rest may be an address with a user's id or a key."""
        if TELLING_NAME.match(self.name) or self.name == FORGOTTEN or (self.is_tool and not self.get(*TOOL)):
            return self.name
        return "embed" if "embed" in self.name.lower() else ""

    @property
    def ids(self) -> tuple[Any, Any, Any]:
        """They are the turn, the user and the session that it names."""
        return self.get(*INVOCATION), self.get(*USER), self.get(*SESSION)

    @property
    def is_blank(self) -> bool:
        return self.name == FORGOTTEN

    def redacted(self, user: object, redact: Redact) -> Self:
        given = self.attributes
        texts = {name: redact(given[name], user) for name in TEXTS if name in given}
        texts |= {name: redacted_arguments(given[name], user, redact) for name in TOOL_TEXTS if name in given}
        return replace(self, name=self.telling_name, attributes=given | texts)

    @property
    def usage_names(self) -> list[str]:
        return [name for name in self.attributes if _is_usage(name)]


@dataclass(frozen=True)
class Score:
    key: str
    """The trace that it grades."""
    id: str
    began: datetime
    grader: str
    score: object
    rationale: str | None
    revision: str = ""
    step: str | None = None
    """The span that it grades, if it is not of the whole trace."""
    ids = (None, None, None)
    is_blank = False

    def redacted(self, user: object, redact: Redact) -> Self:
        return replace(self, rationale=self.rationale and redact(self.rationale, user))


def is_column(name: str) -> bool:
    """Tell whether an attribute is a column of the turn's exposure."""
    return name.startswith(OWN) and name not in (*TEXTS, *INVOCATION)


def _says_tool(name: str, attributes: Mapping[str, Any]) -> bool:
    is_typed = attributes.get(OPERATION) == "execute_tool" or attributes.get(KIND) == "TOOL"
    return is_typed or name.startswith(("execute_tool", "ai.toolCall"))


def _is_usage(name: str) -> bool:
    return bool(USAGE.search(name)) and not LIMIT.search(name)


def langfuse_usage(details: object) -> dict[str, int]:
    """Langfuse counts each token under one key. A key with `input` in its name is a kind of input."""
    try:
        listed = as_object(details).items()
        counts = {key.lower(): int(n) for key, n in listed if isinstance(n, int | float | str) and n != ""}
    except ODD_VALUES:
        # The call's tokens are then unknown.
        return {}

    def summed(*words: str) -> int | None:
        found = [count for key, count in counts.items() if any(word in key for word in words)]
        return sum(found) if found else None

    given, output, total = summed("input", "prompt_tokens"), summed("output", "completion_tokens"), counts.get("total")
    if total and total == counts.get("input", 0) + counts.get("output", 0):
        # Then the other keys are parts of these two.
        given, output = counts.get("input"), counts.get("output")
    usage = {INPUT[0]: given, OUTPUT[0]: output, TOTAL[0]: total}
    usage |= {CACHED[0]: summed("cached", "cache_read"), CACHE_WRITE[0]: summed("cache_creation", "cache_write")}
    usage |= {f"usage_details.{key} (tokens)": count for key, count in counts.items() if given is None}
    return {name: count for name, count in usage.items() if count is not None and any(counts.values())}


def flag_attributes(events: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the variant that each event's feature flag gave. Any value but true or false may be a whole prompt."""
    variants = {}
    for event in events:
        value = event.get("feature_flag.result.value")
        variant = event.get("feature_flag.result.variant") or event.get("feature_flag.variant")
        variant = variant or (str(value).lower() if str(value).lower() in ("true", "false") else None)
        if (flag := event.get("feature_flag.key")) and variant and not event.get("error.type"):
            variants[f"{FLAG}{flag}"] = str(variant)
    return variants


def kept_attributes(name: str, given: Mapping[str, Any], importing: Importing) -> dict[str, Any]:
    """Return only those that Liftgate reads. Without `texts`, none of them has what a user or a model wrote."""
    attributes = {CALLERS.sub("", encodable(key)): value for key, value in given.items() if value not in (None, "")}
    for key in list(attributes) if importing.attributes else ():
        if column_key(key) in importing.attributes and key not in (*RAW_TEXT, *RESULTS) and not SAID.search(key):
            attributes.setdefault(OWN + key, attributes[key])
    if details := attributes.get(LANGFUSE_USAGE):
        attributes = langfuse_usage(details) | attributes
    if model := attributes.get(LANGFUSE_MODEL):
        attributes.setdefault(MODEL[0], model)
    kept = {
        key: as_text(value) if isinstance(value, dict | list) else value
        for key, value in attributes.items()
        if key in READ
        or (key.startswith((OWN, FLAG)) and key not in TEXTS)
        or (_is_usage(key) and str(value).isdecimal())
    }
    if _says_tool(name, attributes):
        if "input.value" in attributes:
            kept.setdefault(ARGUMENTS[-1], as_text(attributes["input.value"]))
        if (result := next((attributes[key] for key in RESULTS if key in attributes), None)) is not None:
            if _tells_of_failure(result):
                kept[FAILED] = True
            if importing.texts:
                kept[RESULT] = as_text(result)
    if not importing.texts:
        return kept | {key: NOT_KEPT for key in ARGUMENTS if key in kept}
    for key, text_of in ((ASKED, input_of), (ANSWERED, output_of)):
        # Messages in an unknown shape leave the turn without text, and its calls still count.
        with suppress(*ODD_VALUES):
            if text := attributes.get(key) or text_of(attributes):
                kept[key] = as_text(text)
    return kept


def _tells_of_failure(result: object) -> bool:
    """An MCP server returns a failure as a result, and so do many tools. Exporters cut long results short."""
    try:
        return tool_status(as_object(result)) != "ok"
    except (ValueError, RecursionError):
        return re.search(r'(?<!\\)"(isError|is_error)": ?true', str(result)) is not None
