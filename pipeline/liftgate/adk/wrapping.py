"""Wrapping ADK's methods, for what its plugin callbacks do not show."""

from collections.abc import AsyncGenerator, Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Have `owner.name(...)` call `wrapper(original, ...)`. Doing so again changes nothing."""
    original = getattr(owner, name)
    if getattr(original, "wrapped_by_liftgate", False):
        return

    @wraps(original)
    def method(*args: Any, **keywords: Any) -> Any:
        return wrapper(original, *args, **keywords)

    vars(method)["wrapped_by_liftgate"] = True
    setattr(owner, name, method)


async def with_value(
    variable: ContextVar[Value], value: Value, items: AsyncGenerator[Item, None]
) -> AsyncGenerator[Item, None]:
    """Yield the items, with the variable set only while their generator runs.

    A generator borrows the context of whoever reads it, who may do other work in between or use a task for each item.
    """
    try:
        while True:
            token = variable.set(value)
            try:
                item = await anext(items)
            except StopAsyncIteration:
                return
            finally:
                variable.reset(token)
            yield item
    finally:
        token = variable.set(value)
        try:
            await items.aclose()
        finally:
            variable.reset(token)
