"""The ways to ask an arm for an answer."""

import copy
import os
from pathlib import Path
from typing import Any

import httpx

from liftgate.design.settings import is_web_address
from liftgate.design.variants import Variant
from liftgate.errors import LiftgateError
from liftgate.evals.chat import Chat, endpoint_of
from liftgate.evals.failures import Failure, describe, server_failure
from liftgate.evals.functions import Function
from liftgate.evals.replies import Reply, timed_reply
from liftgate.evals.watching import Use


class Agent:
    is_provider = False
    """Whether a hosted model is all there is to it."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.hooks: dict[str, Function] = {}
        """The design's `setup` and `teardown`, if they run in this process."""

    async def answer(self, case: dict[str, Any]) -> Reply:
        raise NotImplementedError

    async def call_hook(self, name: str, case: dict[str, Any]) -> None:
        await self.hooks[name](copy.deepcopy(case))

    def new_uses(self) -> list[tuple[Use, Path]]:
        """The files that it has used since the last call."""
        return []

    async def disconnect(self) -> None:
        """At the end of an event loop."""

    def stop(self) -> None:
        """For good."""


class ModelAgent(Agent):
    is_provider = True

    def __init__(self, variant: Variant, chat: Chat) -> None:
        super().__init__(variant)
        chat.client(endpoint_of(variant))
        self.chat = chat

    async def answer(self, case: dict[str, Any]) -> Reply:
        return await timed_reply(self.chat.as_agent(self.variant, case["messages"]))


class LocalAgent(Agent):
    """In this process, where a test's mocks apply."""

    def __init__(self, variant: Variant, function: Function) -> None:
        super().__init__(variant)
        self.function = function

    async def answer(self, case: dict[str, Any]) -> Reply:
        return await timed_reply(self.function(copy.deepcopy(self.variant.content), copy.deepcopy(case)))


class HttpAgent(Agent):
    def __init__(self, variant: Variant, address: str) -> None:
        super().__init__(variant)
        self.address, variable = str(variant.content.get("url") or address), variant.content.get("url_key_env")
        if not is_web_address(self.address):
            raise LiftgateError(f"variants/{variant.name}.yaml, key url: write an address that starts with http://.")
        if variable and not os.environ.get(variable):
            raise LiftgateError(f"{variant.name}: needs a key for {self.address}. Set the variable {variable}.")
        self.headers = {"Authorization": f"Bearer {os.environ[variable]}"} if variable else {}
        self._client: httpx.AsyncClient | None = None

    async def answer(self, case: dict[str, Any]) -> Reply:
        if not self._client:
            # The runner keeps the time, and limits the calls at once.
            self._client = httpx.AsyncClient(headers=self.headers, timeout=None, limits=httpx.Limits())
        return await timed_reply(self._post(self._client, case))

    async def _post(self, client: httpx.AsyncClient, case: dict[str, Any]) -> Any:
        try:
            response = await client.post(self.address, json={"variant": self.variant.content, "case": case})
        except httpx.TransportError as error:
            raise Failure(f"{self.address}: {describe(error)}", is_unreachable=True) from None
        if response.is_success:
            return response.json() if "json" in response.headers.get("content-type", "") else response.text
        text = f"HTTP {response.status_code} from {self.address}: {' '.join(response.text.split())[:300]}"
        # 500 is the agent's own crash. A retry would hide it.
        if response.status_code == httpx.codes.INTERNAL_SERVER_ERROR:
            raise Failure(text)
        raise server_failure(text, response.status_code, response.headers, response.text)

    async def disconnect(self) -> None:
        if client := self._client:
            self._client = None
            await client.aclose()
