"""Keeping environment variables from libraries that would act on them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def without_variables(names: Iterable[str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
