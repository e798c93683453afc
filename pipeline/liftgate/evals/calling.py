"""Calling agents and models: with a time limit, with retries, and never blaming an agent for its provider."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from liftgate.errors import LiftgateError
from liftgate.evals.failures import TRY_LATER, Failure, failure_of

ATTEMPTS = 7
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 120
KEY_RULE = "A `base_url` gets a key only if `api_key_env` names one."
NOTHING_SCORED = "That is no fault of an answer, so it was not scored."

ModelCalls = Sequence[Mapping[str, Any]]


class Paid(Protocol):
    @property
    def model_calls(self) -> ModelCalls: ...


Result = TypeVar("Result", bound=Paid)
Attempt = Callable[[], Awaitable[Paid]]


class Retrier:
    """Shared by all calls of a run, so that one rate limit pauses them all."""

    def __init__(self, timeout_seconds: float, spend: Callable[[ModelCalls], None]) -> None:
        """`spend` gets the model calls of every answer, also of one that only shows that an endpoint is up."""
        self.timeout_seconds, self.not_before, self._spend = timeout_seconds, 0.0, spend
        self._answered: dict[str, Attempt] = {}

    async def call(
        self,
        attempt: Callable[[], Awaitable[Result]],
        callee: str = "",
        others: Sequence[Attempt] = (),
        *,
        is_provider: bool = False,
        again: Attempt | None = None,
        retried: list[Failure] | None = None,
    ) -> Result:
        """Raises Failure for what is the fault of this call, and LiftgateError for what is not.

        A server's error is this call's fault only if it repeats while the callee answers another input. `others` are
        such inputs, for when it has answered none yet. With `is_provider`, a timeout is doubted in the same way.
        `again` repeats this call as such an input. `retried` gets each failure.
        """
        number, was_probed = 0, False
        while True:
            number += 1
            while (pause := self.not_before - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                result = await asyncio.wait_for(attempt(), self.timeout_seconds)
            except LiftgateError:
                raise
            except Exception as error:
                failure = failure_of(error)
            else:
                self._spend(result.model_calls)
                self._answered[callee] = again or attempt
                return result
            _stop_if_hopeless(failure)
            if retried is not None:
                retried.append(failure)
            if failure.may_pass and number < ATTEMPTS:
                self._wait(failure, number)
                continue
            if not (failure.status or failure.is_unreachable or (failure.is_timeout and is_provider)):
                raise failure
            if failure.status in TRY_LATER or not await self._answers(callee, others):
                raise LiftgateError(f"{_outage(failure)} {NOTHING_SCORED}")
            if was_probed or failure.may_pass or failure.is_timeout:
                raise failure
            was_probed = True

    async def _answers(self, callee: str, others: Sequence[Attempt]) -> bool:
        for attempt in [self._answered[callee]] if callee in self._answered else others:
            try:
                result = await asyncio.wait_for(attempt(), self.timeout_seconds)
            except Exception:
                continue
            self._spend(result.model_calls)
            return True
        return False

    def _wait(self, failure: Failure, number: int) -> None:
        wait = FIRST_WAIT_SECONDS * 2 ** (number - 1) if failure.wait_seconds is None else failure.wait_seconds
        if wait > LONGEST_WAIT_SECONDS:
            raise LiftgateError(f"The endpoint asks to wait {wait:,.0f} seconds ({failure}).")
        self.not_before = max(self.not_before, time.monotonic() + wait)


def _stop_if_hopeless(failure: Failure) -> None:
    if failure.lacks_access:
        raise LiftgateError(
            f"The endpoint refused ({failure}). Check the key and its credit. {KEY_RULE} {NOTHING_SCORED}"
        )
    if failure.lacks_module:
        raise LiftgateError(f"An import failed ({failure}). Install that package, or fix the import.")


def _outage(failure: Failure) -> str:
    if failure.is_timeout:
        return "The endpoint answered no input in time. Check it, or raise timeout_seconds."
    if failure.may_pass:
        return f"The endpoint did not answer in {ATTEMPTS} attempts ({failure})."
    remedy = f"Check the key, the model and its settings. {KEY_RULE}"
    return f"The endpoint refused this input and others ({failure}). {remedy}"
