"""OpenAI-compatible endpoints, through the official client."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import openai
from pydantic import ValidationError

from liftgate.agent.answer import Answer
from liftgate.design.cases import Message, parsed, text_of
from liftgate.design.settings import Endpoint
from liftgate.design.variants import Variant
from liftgate.environment import without_variables
from liftgate.errors import LiftgateError
from liftgate.evals.failures import server_failure

# The client takes these for any server, though they are meant for the default one.
ACCOUNT_VARIABLES = ("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")
BAD_GATEWAY = 502


@dataclass(frozen=True)
class ChatAnswer(Answer):
    is_cut_off: bool = False


class Chat:
    def __init__(self) -> None:
        self.clients: dict[tuple[str | None, str | None], openai.AsyncOpenAI] = {}
        self._without_schemas: set[Endpoint] = set()

    def client(self, endpoint: Endpoint) -> openai.AsyncOpenAI:
        if (place := (endpoint.base_url, endpoint.api_key_env)) not in self.clients:
            variable, url = endpoint.key_variable, endpoint.base_url or os.environ.get("OPENAI_BASE_URL")
            key = os.environ.get(variable) if variable else None
            # A server of one's own often needs no key.
            if not key and (not url or endpoint.api_key_env):
                raise LiftgateError(f"{endpoint.model}: needs a key. Set the variable {variable}, or a base_url.")
            with without_variables(ACCOUNT_VARIABLES if endpoint.base_url else ()):
                self.clients[place] = openai.AsyncOpenAI(
                    # Without one, the client would take OPENAI_API_KEY.
                    api_key=key or "none",
                    base_url=url,
                    # The runner retries and keeps time itself, so that a rate limit is not the agent's latency.
                    max_retries=0,
                    timeout=None,
                    # A redirect would take the text and the account's headers to a server that nobody named.
                    http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
                )
        return self.clients[place]

    async def close(self) -> None:
        for client in self.clients.values():
            await client.close()
        self.clients.clear()

    async def ask(
        self, endpoint: Endpoint, system: str, messages: Sequence[Message], options: Mapping[str, Any]
    ) -> ChatAnswer:
        said: list[Any] = [{"role": "system", "content": system}, *messages] if system else list(messages)
        completions = self.client(endpoint).chat.completions.with_raw_response
        try:
            response = await completions.create(model=endpoint.model, messages=said, extra_body=dict(options))
        except openai.APIStatusError as error:
            if not error.response.is_redirect:
                raise
            # A query may have a token in it.
            target = error.response.headers.get("location", "another address").partition("?")[0]
            raise LiftgateError(
                f"{endpoint.model}: its server redirects to {target}, and Liftgate follows no redirect. "
                "If you trust that server, name it in `base_url`."
            ) from None
        return _read(response.text, endpoint)

    async def ask_for(
        self, endpoint: Endpoint, system: str, data: Mapping[str, Any], fields: Mapping[str, str | list[str]]
    ) -> ChatAnswer:
        """Sends `data` as JSON, so that nothing in it can pass for an instruction's end.

        `fields` are those to ask for, each with its JSON type or its possible values.
        """
        properties = {
            name: {"type": kind} if isinstance(kind, str) else dict[str, object](type="string", enum=kind)
            for name, kind in fields.items()
        }
        schema = {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        ask = partial(self.ask, endpoint, system, [{"role": "user", "content": json.dumps(data, ensure_ascii=False)}])
        if endpoint not in self._without_schemas:
            try:
                return await ask({"response_format": form})
            except openai.APIStatusError as error:
                names_schema = re.search("json_schema|response_format", str(error))
                if error.status_code not in (400, 422, 501) and not names_schema:
                    raise
        answer = await ask({})
        self._without_schemas.add(endpoint)
        return answer

    async def as_agent(self, variant: Variant, messages: Sequence[Message]) -> ChatAnswer:
        """The agent of a design that names none: one call, whose requests for tools are logged but not run."""
        content = variant.content
        context = content.get("context") or []
        parts = [content.get("prompt") or "", *(context if isinstance(context, list) else [context])]
        system = "\n\n".join(map(str, parts))
        given = content.get("tools") or []
        tools = [tool if "function" in tool else {"type": "function", "function": tool} for tool in given]
        options = (content.get("settings") or {}) | ({"tools": tools} if tools else {})
        return await self.ask(endpoint_of(variant), system.strip(), messages, options)


def _read(text: str, endpoint: Endpoint) -> ChatAnswer:
    reply = given if isinstance(given := parsed(text.strip()), dict) else {}
    choice = (reply.get("choices") or [{}])[0]
    # A gateway may answer 200, and then pass its provider's error on in the body.
    error = reply.get("error") or choice.get("error")
    if error or choice.get("finish_reason") == "error" or not choice.get("message"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else BAD_GATEWAY
        raise server_failure(f"The reply is not a chat completion: {' '.join(text.split())[:500]}", status, {}, text)
    message, call = choice["message"], {"model_version": reply.get("model") or endpoint.model}
    if usage := reply.get("usage"):
        details, output = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens")
        # Some providers leave reasoning out of completion_tokens, and bill for it all the same.
        if output is not None and usage.get("total_tokens") and usage.get("prompt_tokens"):
            output = max(output, usage["total_tokens"] - usage["prompt_tokens"])
        call |= {"input_tokens": usage.get("prompt_tokens"), "cached_tokens": details.get("cached_tokens")}
        # LiteLLM's proxy passes Anthropic's own name on.
        written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
        call |= {"cache_write_tokens": written, "output_tokens": output}
    functions = (request["function"] for request in message.get("tool_calls") or () if request.get("function"))
    tools = [{"tool": function.get("name"), "arguments": function.get("arguments")} for function in functions]
    said = text_of(message.get("content")) or message.get("refusal") or (json.dumps(tools) if tools else "")
    return ChatAnswer(said, [call], tools, is_cut_off=choice.get("finish_reason") == "length")


def without_thoughts(text: str) -> str:
    return re.sub(r"(?s)^.*</think(ing)?>|<think(ing)?>.*", "", text).strip()


def fields_of(reply: Answer, key: str, *or_else: str) -> dict[str, Any]:
    """The JSON object with this key in a reply to `ask_for`, whatever is around it.

    Raises ValueError if there is none, or if two disagree: one of them may be quoted from the data.
    """
    text, found, end = without_thoughts(reply.output), [], 0
    while (start := text.find("{", end)) >= 0:
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        except ValueError:
            end = start + 1
        else:
            if value.keys() & {key, *or_else}:
                found.append(value)
    if not found or any(other.get(key) != found[0].get(key) for other in found):
        raise ValueError(f"the reply has no single JSON object with `{key}`")
    return dict(found[-1])


def endpoint_of(variant: Variant) -> Endpoint:
    content, label = variant.content, f"variants/{variant.name}.yaml"
    settings, tools = content.get("settings") or {}, content.get("tools") or []
    if not isinstance(settings, dict) or not all(isinstance(tool, dict) for tool in tools):
        raise LiftgateError(f"{label}: `settings` must be keys and values, and `tools` a list of function schemas.")
    try:
        return Endpoint.model_validate({key: content[key] for key in Endpoint.model_fields if key in content})
    except ValidationError:
        raise LiftgateError(
            f"{label}: needs a `model` to send its prompt to, unless the design names an `agent`."
        ) from None
