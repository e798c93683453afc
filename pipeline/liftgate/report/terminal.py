"""Decisions in the terminal."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby, islice

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from liftgate.decide.checks import warnings_of
from liftgate.report.figures import units, what_decided
from liftgate.report.findings import flags
from liftgate.tables.results import Decision
from liftgate.warehouse.publishing.reader import Latest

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


def print_decisions(decisions: Sequence[Decision], latest: Latest, detailed: Container[str]) -> None:
    """A line for each, and then the reasons and warnings of the `detailed` experiments."""
    out, table = console(), _table()
    for title in ("Experiment", "Arm", "As of", "Decision", "What decided", "Note"):
        table.add_column(title, overflow="fold", no_wrap=title in ("As of", "Decision"))
    for row in decisions:
        decision, note = plain(row.decision, f"bold {COLOURS[row.decision]}"), plain(flags(latest, row), "yellow")
        decided = plain(what_decided(row, latest.checks))
        table.add_row(plain(row.experiment), plain(row.arm), str(row.as_of), decision, decided, note)
    out.print(table)
    out.print()
    for name, rows in groupby((row for row in decisions if row.experiment in detailed), lambda row: row.experiment):
        for row in rows:
            heading = plain(f"{row.experiment}, {row.arm}: ", "bold") + plain(row.decision, COLOURS[row.decision])
            out.print(heading + plain(f"  ({units(row)})", "dim"))
            for part in filter(None, (row.finding or row.reason, row.cause, row.next_step, row.caveats)):
                out.print(_indented(part))
        if name in latest.winners:
            out.print(_indented(latest.winners[name]))
        said = " ".join(row.reason for row in decisions if row.experiment == name)
        for warning in warnings_of((check for check in latest.checks if check.experiment == name), said):
            out.print(_indented(f"Warning. {warning}", "yellow"))
        out.print()


def _indented(text: str, style: str = "") -> Padding:
    return Padding(plain(text, style), (0, 0, 0, 2), expand=False)


def warn(*warnings: str) -> None:
    for warning in warnings:
        console(stderr=True).print(plain(warning, "yellow"))
