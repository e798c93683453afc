"""A span, and the names under which each tracing convention records what Liftgate reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from liftgate.logs.importers.otel_texts import input_of, output_of
from liftgate.logs.importers.runs import as_text

OWN = "liftgate."
"""Any attribute with this prefix is a column of the turn's exposure."""
# Vercel's AI SDK puts this before the attributes that a caller gives it.
CALLERS = "ai.telemetry.metadata."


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
COST = _usage("cost")
MODEL = ("gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
RESPONSE = ("gen_ai.response.id", "ai.response.id")
TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
TOOL_CALL = ("gen_ai.tool.call.id", "gen_ai.tool_call.id", "ai.toolCall.id")
ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments")
USER = ("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id", "userId", "user_id")
SESSION = ("session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id", "langfuse.session.id", "sessionId")
INVOCATION = ("liftgate.invocation_id", "gcp.vertex.agent.invocation_id")
OPERATION, KIND, REQUEST_TYPE = "gen_ai.operation.name", "openinference.span.kind", "llm.request.type"
ASKED, ANSWERED = TEXTS = ("liftgate.text.input", "liftgate.text.output")
RAW_TEXT = (*TEXTS, *ARGUMENTS)
COUNTS = {*INPUT, *OUTPUT, *CACHED, *CACHE_WRITE, *TOTAL, *THOUGHTS, *COST}
READ = {*COUNTS, *MODEL, *RESPONSE, *TOOL, *TOOL_CALL, *ARGUMENTS, *USER, *SESSION, *INVOCATION}
READ |= {OPERATION, KIND, REQUEST_TYPE}
USAGE = re.compile(r"token_count|usage.*token|(input|output|prompt|completion)_?tokens$", re.IGNORECASE)
LIMIT = re.compile(r"request\.|settings\.|max", re.IGNORECASE)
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
        operation, kind = self.get(OPERATION), self.get(KIND)
        if operation == "execute_tool" or kind == "TOOL" or self.name.startswith(("execute_tool", "ai.toolCall")):
            return True
        return not operation and not kind and bool(self.get(*TOOL))

    @property
    def is_model_call(self) -> bool:
        """Whether it says so. A span with usage and no call inside it is one too."""
        operation, kind = self.get(OPERATION), self.get(KIND)
        is_named = self.name == "call_llm" or self.name.endswith((".doGenerate", ".doStream"))
        is_unnamed_call = not operation and not kind and (is_named or self.get(*INPUT, REQUEST_TYPE))
        return not self.is_tool and bool(operation in MODEL_OPERATIONS or kind == "LLM" or is_unnamed_call)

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
    score: float
    rationale: str | None
    revision: str = ""


def _is_usage(name: str) -> bool:
    return bool(USAGE.search(name)) and not LIMIT.search(name)


def kept_attributes(name: str, given: Mapping[str, Any], *, texts: bool) -> dict[str, Any]:
    """Only those that Liftgate reads, so that prompts and headers are stored nowhere."""
    attributes = {key.removeprefix(CALLERS): value for key, value in given.items() if value not in (None, "")}
    kept = {
        key: as_text(value) if isinstance(value, dict | list) else value
        for key, value in attributes.items()
        if key in READ or (key.startswith(OWN) and key not in TEXTS) or (_is_usage(key) and str(value).isdecimal())
    }
    is_tool = attributes.get(KIND) == "TOOL" or attributes.get(OPERATION) == "execute_tool"
    if (is_tool or name.startswith("execute_tool")) and "input.value" in attributes:
        kept.setdefault(ARGUMENTS[-1], as_text(attributes["input.value"]))
    if texts:
        said = attributes.get(ASKED) or input_of(attributes), attributes.get(ANSWERED) or output_of(attributes)
        kept |= {key: text for key, text in zip(TEXTS, said, strict=True) if text}
    return kept
