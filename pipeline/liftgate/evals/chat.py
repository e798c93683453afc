"""OpenAI-compatible endpoints, through the official client."""

import json
import os
from collections.abc import Mapping
from typing import Any

import openai
from pydantic import ValidationError

from liftgate.agent.answer import Answer
from liftgate.design.settings import Endpoint
from liftgate.design.variants import Variant
from liftgate.environment import without_variables
from liftgate.errors import LiftgateError

# The client sends these to any server, though they are meant for the default one.
ACCOUNT_VARIABLES = ("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")


class Chat:
    def __init__(self) -> None:
        self.clients: dict[tuple[str | None, str], openai.AsyncOpenAI] = {}

    def client(self, endpoint: Endpoint) -> openai.AsyncOpenAI:
        if (place := (endpoint.base_url, endpoint.api_key_env)) not in self.clients:
            key, url = os.environ.get(endpoint.api_key_env), endpoint.base_url or os.environ.get("OPENAI_BASE_URL")
            # A server of one's own often needs no key.
            if not key and (not url or "api_key_env" in endpoint.model_fields_set):
                raise LiftgateError(
                    f"{endpoint.model}: needs a key. Set the variable {endpoint.api_key_env}, or a base_url."
                )
            # The runner retries and keeps time itself, so that waiting out a rate limit is not the agent's latency.
            with without_variables(ACCOUNT_VARIABLES if endpoint.base_url else ()):
                client = openai.AsyncOpenAI(api_key=key or "none", base_url=url, max_retries=0, timeout=None)
            self.clients[place] = client
        return self.clients[place]

    async def close(self) -> None:
        for client in self.clients.values():
            await client.close()

    async def ask(self, endpoint: Endpoint, system: str, user: str, options: Mapping[str, Any]) -> Answer:
        messages: list[Any] = [{"role": "system", "content": system}] * bool(system) + [
            {"role": "user", "content": user}
        ]
        completions = self.client(endpoint).chat.completions
        reply = await completions.create(model=endpoint.model, messages=messages, extra_body=dict(options))
        if not getattr(reply, "choices", None) or not reply.choices[0].message:
            raise ValueError("the endpoint's reply is not a chat completion")
        message, call = reply.choices[0].message, dict[str, Any](model_version=reply.model or endpoint.model)
        if usage := reply.usage:
            details = usage.prompt_tokens_details
            # LiteLLM's proxy passes Anthropic's own name on.
            passed_on = getattr(usage, "cache_creation_input_tokens", None)
            call |= {
                "input_tokens": usage.prompt_tokens,
                "cached_tokens": details.cached_tokens if details else None,
                "cache_write_tokens": getattr(details, "cache_write_tokens", None) or passed_on,
                "output_tokens": usage.completion_tokens,
            }
        tools = [
            {"tool": one.function.name, "arguments": one.function.arguments}
            for one in message.tool_calls or ()
            if one.type == "function"
        ]
        return Answer(message.content or message.refusal or (json.dumps(tools) if tools else ""), [call], tools)

    async def ask_for(
        self, endpoint: Endpoint, system: str, data: Mapping[str, Any], fields: Mapping[str, str]
    ) -> Answer:
        """Sends `data` as JSON, so that nothing in it can pass for an instruction's end, and asks for these fields."""
        properties = {name: {"type": type_} for name, type_ in fields.items()}
        schema = {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        return await self.ask(endpoint, system, json.dumps(data, ensure_ascii=False), {"response_format": form})

    async def as_agent(self, variant: Variant, text: str) -> Answer:
        """The agent of a design that names none: one call, whose requests for tools are logged but not run."""
        content = variant.content
        context = content.get("context") or []
        system = "\n\n".join(
            map(str, [content.get("prompt") or "", *(context if isinstance(context, list) else [context])])
        )
        tools = [
            one if "function" in one else {"type": "function", "function": one} for one in content.get("tools") or []
        ]
        options = (content.get("settings") or {}) | ({"tools": tools} if tools else {})
        return await self.ask(endpoint_of(variant), system.strip(), text, options)


def fields_of(reply: Answer) -> Any:
    """Of a reply to `ask_for`. Servers without structured output often fence their JSON."""
    return json.loads(reply.output.strip().removeprefix("```json").strip("`"))


def endpoint_of(variant: Variant) -> Endpoint:
    content, label = variant.content, f"variants/{variant.name}.yaml"
    if not isinstance(content.get("settings") or {}, dict) or not all(
        isinstance(t, dict) for t in content.get("tools") or []
    ):
        raise LiftgateError(f"{label}: `settings` must be keys and values, and `tools` a list of function schemas.")
    try:
        return Endpoint.model_validate({key: content[key] for key in Endpoint.model_fields if key in content})
    except ValidationError:
        raise LiftgateError(
            f"{label}: needs a `model` to send its prompt to, unless the design names an `agent`."
        ) from None
