"""Progress on standard error: a spinner in a terminal, a line a stage elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from liftgate.report.terminal import console


@contextmanager
def showing_progress() -> Iterator[Callable[[str, str], None]]:
    out = console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    stages: set[str] = set()
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as spinner:
        task = spinner.add_task("")

        def show(stage: str, step: str) -> None:
            spinner.update(task, description=f"{stage}: {step}" if step else stage)
            if not out.is_terminal and stage not in stages:
                out.print(f"{stage}...")
            stages.add(stage)

        yield show
