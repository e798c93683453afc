"""Counting calls at the model itself.

ADK calls models in many places that have no callback: compaction, advisors, classifiers, fallbacks and live sessions.
All of them go through a `BaseLlm`, so its two methods are wrapped. Outside a turn, nothing is logged.
"""

import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.adk.models.llm_response import LlmResponse

from liftgate.adk.turns import current_turns
from liftgate.adk.wrapping import with_value, wrap
from liftgate.design.costs import UNFINISHED
from liftgate.logs.usage import gemini_usage

Row = dict[str, Any]
Responses = AsyncGenerator[LlmResponse, None]
_inner_calls: ContextVar[list[Row] | None] = ContextVar("liftgate_inner_calls", default=None)
"""The calls that the running model has made of other models, as a fallback or a subclass does."""


def count_model_calls() -> None:
    """Wrap every class of model, including those that ADK imports only when it first needs them."""
    BaseLlm.__init_subclass__ = classmethod(_wrap_new_class)  # type: ignore[assignment, method-assign]
    _wrap_subclasses(BaseLlm)


def new_call(status: str = "ok") -> Row:
    return {"call_id": uuid.uuid4().hex, "status": status, "ts": datetime.now(UTC)}


def usage_of(response: LlmResponse, model: str | None = None) -> Row:
    """Return the response's token counts and model. `model` stands in when it has tokens and names none."""
    usage: Row = gemini_usage(response.usage_metadata.model_dump()) if response.usage_metadata else {}
    # Gemini's usage has no such count, so ADK's adapters for other providers add it.
    if written := getattr(response.usage_metadata, "cache_creation_input_tokens", None):
        usage["cache_write_tokens"] = written
    if version := response.model_version or (usage and model):
        usage["model_version"] = version
    return usage


def repeats(call: Row, calls: Sequence[Row]) -> bool:
    """Tell whether the call only passes on the tokens of these calls: none, those of one of them, or their sum."""
    counts = [_tokens(other) for other in calls]
    return bool(calls) and _tokens(call) in ((0, 0), tuple(map(sum, zip(*counts, strict=True))), *counts)


def _tokens(call: Row) -> tuple[int, int]:
    return call.get("input_tokens", 0), call.get("output_tokens", 0)


def _wrap_new_class(cls: type[BaseLlm], /, **keywords: Any) -> None:
    super(BaseLlm, cls).__init_subclass__(**keywords)
    _wrap_class(cls)


def _wrap_subclasses(base: type) -> None:
    for cls in base.__subclasses__():
        _wrap_class(cls)
        _wrap_subclasses(cls)


def _wrap_class(cls: type[BaseLlm]) -> None:
    for name, wrapper in (("generate_content_async", _generate), ("connect", _connect)):
        # ADK tells what a model can do by which of these it overrides.
        if getattr(cls, name) is not getattr(BaseLlm, name):
            wrap(cls, name, wrapper)


def _generate(original: Callable[..., Responses], llm: BaseLlm, *args: Any, **keywords: Any) -> Responses:
    responses = original(llm, *args, **keywords)
    is_stream = keywords.get("stream", len(args) > 1 and args[1])
    return _Call(llm.model, is_stream).watch(responses) if current_turns.get() else responses


class _Call:
    """One call of `generate_content_async`. It is unfinished until the model says otherwise."""

    def __init__(self, model: str, is_stream: bool) -> None:
        self._model, self._is_stream = model, is_stream
        self._turns, self._siblings = current_turns.get(), _inner_calls.get()
        self._row, self._inner = new_call(UNFINISHED), list[Row]()
        self._has_responded = self._is_logged = False

    async def watch(self, responses: Responses) -> Responses:
        if self._siblings is not None:
            self._siblings.append(self._row)
        try:
            async with aclosing(with_value(_inner_calls, self._inner, responses)) as watched:
                async for response in watched:
                    self._read(response)
                    yield response
            if self._has_responded and self._row["status"] == UNFINISHED:
                self._row["status"] = "ok"
        except Exception as error:
            # A provider bills for a call that timed out. Each client has its own class for that error.
            if not self._has_responded and not any("Timeout" in cls.__name__ for cls in type(error).__mro__):
                self._row["status"] = "error"
            raise
        finally:
            self._log()

    def _read(self, response: LlmResponse) -> None:
        usage = usage_of(response, self._row.get("model_version", self._model))
        if self._is_logged:
            if repeats(usage, [self._row]):
                return
            self._row, self._is_logged = new_call(UNFINISHED), False
        self._has_responded = True
        # Each chunk of a stream repeats the counts so far.
        self._row |= usage | {"ts": datetime.now(UTC)}
        # Some streams have several whole responses, and only the last says why it ended.
        is_last = not response.partial and (response.finish_reason or not self._is_stream)
        if response.error_code:
            self._row["status"] = "error"
        elif is_last or (not response.partial and response.get_function_calls()):
            self._row["status"] = "ok"
        # ADK may run tools and whole agents before it reads on, and a caller may stop reading at the reply.
        if is_last and "input_tokens" in self._row:
            self._log()

    def _log(self) -> None:
        if not self._is_logged and not repeats(self._row, self._inner):
            for turn in self._turns:
                turn.log_call(self._row)
        self._is_logged = True


@asynccontextmanager
async def _connect(
    original: Callable[..., AbstractAsyncContextManager[BaseLlmConnection]], llm: BaseLlm, *args: Any, **keywords: Any
) -> AsyncIterator[BaseLlmConnection]:
    async with original(llm, *args, **keywords) as connection:
        session, receive = _LiveSession(llm.model), connection.receive
        # A fallback hands on its delegate's connection, which is wrapped by then.
        wrap(connection, "receive", session.receive)
        try:
            yield connection
        finally:
            connection.receive = receive  # type: ignore[method-assign]
            session.end()


class _LiveSession:
    """A live model reports the usage of a reply in a message of its own, which may come before or after its end."""

    def __init__(self, model: str) -> None:
        self._turns, self._model = current_turns.get(), model
        self._replies: list[Row] = []
        self._reports, self._is_replying = 0, False

    async def receive(self, original: Callable[[], Responses]) -> Responses:
        async with aclosing(original()) as responses:
            async for response in responses:
                if "input_tokens" in (usage := usage_of(response, self._model)):
                    self._reports += 1
                    self._log(new_call() | usage)
                is_said = response.output_transcription or (response.content and response.content.role != "user")
                if is_said and not self._is_replying:
                    self._replies.append(new_call())
                self._is_replying = bool(is_said or self._is_replying) and not response.turn_complete
                yield response

    def end(self) -> None:
        for reply in self._replies[self._reports :]:
            self._log(reply)

    def _log(self, call: Row) -> None:
        for turn in self._turns:
            turn.log_call(call)
