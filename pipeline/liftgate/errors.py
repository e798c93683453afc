"""Problems that are reported to the user."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class LiftgateError(Exception):
    """A problem that the user can fix. Its message names the place and the remedy."""


class NoUsableDesign(LiftgateError):
    """The project has no design that a run could decide."""


@contextmanager
def isolated(experiment: str, problems: dict[str, str]) -> Iterator[None]:
    """Records any error of the block under one experiment's name, so that it stops no other."""
    try:
        yield
    except LiftgateError as problem:
        problems[experiment] = str(problem)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        problems[experiment] = (
            f"{experiment}: met an unexpected error ({type(error).__name__}: {str(error)[:200]}, "
            f"at {Path(frame.filename).name}:{frame.lineno}). This is a fault in Liftgate, so please report it."
        )
