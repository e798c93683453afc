"""Decisions in the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from liftgate.report.figures import effect, units
from liftgate.tables.results import Decision, HealthCheck

COLOURS = {"ship": "green", "reject": "red", "invalid": "magenta", "inconclusive": "yellow", "collecting": "cyan"}
PIPED_WIDTH = 140
MOST_ROWS = 200


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = PIPED_WIDTH
    return made


def plain(text: object, style: str = "") -> Text:
    """Text from logs and designs must not steer the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text)), style)


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def print_rows(names: Sequence[str], rows: Iterator[Sequence[object]]) -> None:
    table = _table()
    for name in names:
        table.add_column(plain(name), overflow="fold")
    for row in islice(rows, MOST_ROWS):
        table.add_row(*(plain("null", "dim") if value is None else plain(value) for value in row))
    console().print(table)
    if next(rows, None) is not None:
        console(stderr=True).print(f"Only the first {MOST_ROWS} rows are shown. Use --format csv for all.")


def print_decisions(decisions: Sequence[Decision], checks: Iterable[HealthCheck], winners: Mapping[str, str]) -> None:
    out = console()
    table = _table()
    for title in ("Experiment", "Arm", "As of", "Decision", "Effect on the primary"):
        table.add_column(title, overflow="fold", no_wrap=title in ("As of", "Decision"))
    for row in decisions:
        decision = plain(row.decision, f"bold {COLOURS[row.decision]}")
        table.add_row(plain(row.experiment), plain(row.arm), str(row.as_of), decision, plain(effect(row)))
    out.print(table)
    out.print()
    warnings = [check for check in checks if check.status == "warn"]
    for row in decisions:
        heading = plain(f"{row.experiment}, {row.arm}: ", "bold") + plain(row.decision, COLOURS[row.decision])
        out.print(heading + plain(f"  ({units(row)})", "dim"))
        out.print(Padding(plain(row.reason), (0, 0, 0, 2), expand=False))
        if row is not next(last for last in reversed(decisions) if last.experiment == row.experiment):
            out.print()
            continue
        if row.experiment in winners:
            out.print(Padding(plain(winners[row.experiment]), (0, 0, 0, 2), expand=False))
        for check in warnings:
            if check.experiment == row.experiment:
                warning = plain(f"Warning from {check.check_name}: {check.detail}", "yellow")
                out.print(Padding(warning, (0, 0, 0, 2), expand=False))
        out.print()


def warn(*warnings: str) -> None:
    for warning in warnings:
        console(stderr=True).print(plain(warning, "yellow"))
