"""The answers of `explore`, `explain` and `conversations` in the terminal."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from liftgate.decide import wording
from liftgate.design.online import OnlineDesign
from liftgate.report.drivers import driver_lines
from liftgate.report.terminal import console, plain, print_rows
from liftgate.tables.drivers import Driver

if TYPE_CHECKING:
    from liftgate.decide.live.exploring import Explored

EXPLORATORY = (
    "These results are exploratory, and decide nothing. q allows for the other rows, but not for other questions."
)
CALL_KEYS = ("ts", "tool", "status", "is_ok", "effect", "fate")


def print_explored(rows: Sequence["Explored"], *, has_one_arm: bool) -> None:
    notes = list(dict.fromkeys(row.note for row in rows if row.note))

    def cells(row: "Explored") -> list[str]:
        unit, values = row.display_unit, (row.control_value, row.treatment_value)
        change = "" if row.diff is None else wording.change(unit, row.diff)
        if row.ci_low is not None and row.ci_high is not None:
            change += f" ({wording.interval(unit, row.ci_low, row.ci_high)})"
        return [
            *(row.metric, row.arm, "(all)" if row.segment is None else row.segment),
            *(wording.level_or_blank(unit, value) for value in values),
            *(change, "" if row.q_value is None else f"{row.q_value:.2g}"),
            str(notes.index(row.note) + 1) if row.note else "",
        ]

    def level_cells(row: "Explored") -> list[str]:
        metric, _, segment, value, *_, note = cells(row)
        ends = (wording.level(row.display_unit, end) for end in (row.ci_low, row.ci_high) if end is not None)
        return [metric, segment, value, " to ".join(ends), f"{row.control_units:,}", note]

    if has_one_arm:
        print_rows(("Metric", "Segment", "Value", "Interval", "Users", "Note"), map(level_cells, rows))
    else:
        print_rows(("Metric", "Arm", "Segment", "Control", "Treatment", "Change", "q", "Note"), map(cells, rows))
    said = [f"{number}. {note}" for number, note in enumerate(notes, 1)]
    console().print(plain("\n".join(["", *said] if has_one_arm else ["", *said, EXPLORATORY])))


def print_drivers(name: str, design: OnlineDesign, drivers: Sequence[Driver]) -> None:
    """Print the dimensions that have a clear driver, or else all, and the command that shows the main one."""
    out, units = console(), {key: metric.display_unit for key, metric in design.metrics.items()}
    sides = ("Control", "Treatment") if design.arm_names[1:] else ("Earlier", "Newest")
    if not drivers:
        out.print("There is nothing to divide: no column of the metric's rows or users has several common values.")
    for (arm, _), group in groupby(drivers, lambda driver: (driver.arm, driver.metric)):
        rows = list(group)
        groups = driver_lines(rows, units)
        clear = {title: lines for title, lines in groups.items() if any(line.verdict for line in lines)}
        for title, lines in (clear or groups).items():
            out.print(plain(f"{arm}: {title}", "bold"))
            cells = (
                (line.name, line.control, line.treatment, line.change, line.interval, line.verdict) for line in lines
            )
            print_rows(("Value", *sides, "Adds", "Interval", "Driver"), cells)
            out.print()
        if not clear:
            out.print("No part or segment carries more of the change than its share of the rows explains.\n")
        elif others := sorted({row.dimension for row in rows} - {row.dimension for row in rows if row.is_clear}):
            out.print(plain(f"Nothing is clear by {', '.join(others)}.\n"))
        if condition := next((driver.condition for driver in rows if driver.is_clear and driver.condition), None):
            of_arm = f" --arm {shlex.quote(arm)}" if design.arm_names[1:] else ""
            command = f"liftgate conversations {shlex.quote(name)}{of_arm} --where {_quoted(condition)}"
            out.print(plain(f"To read them: {command}\n"), soft_wrap=True)


def _quoted(condition: str) -> str:
    """Double quotes are easier to read around SQL, where a shell finds nothing special in them."""
    return shlex.quote(condition) if set(condition) & set('"$`\\!') else f'"{condition}"'


def details(call: dict[str, Any]) -> Iterator[str]:
    """Yield a tool call's further columns, such as its arguments."""
    return (f"{name}: {value}" for name, value in call.items() if name not in CALL_KEYS and value is not None)


def uncounted(row: dict[str, Any]) -> str:
    return "" if row["fate"] == "counted" else f" (not counted: {row['fate']})"


def turn_figures(turn: dict[str, Any]) -> str:
    figures = [f"{turn['ts']:%Y-%m-%d %H:%M:%S} UTC", wording.counted(len(turn["model_calls"]), "model call")]
    figures += sorted({call["model_version"] for call in turn["model_calls"] if call["model_version"]})
    figures.append("no answer" if turn["latency_ms"] is None else wording.level("ms", turn["latency_ms"]))
    return ", ".join([*figures, *([wording.level("USD", turn["cost_usd"])] if turn["cost_usd"] else [])])


def print_conversation(conversation: dict[str, Any]) -> None:
    out = console()

    def say(label: str, text: object, style: str = "") -> None:
        # Indented, so that a line of a user's text cannot pass for another speaker's.
        out.print(plain(f"  {label:<10} " + str(text).replace("\n", "\n" + " " * 13), style), soft_wrap=True)

    out.print(plain("User {user_id}, session {session_id}, in {arm}".format(**conversation), "bold"))
    for turn in conversation["turns"]:
        say("Turn", turn_figures(turn), "dim")
        if turn["input"]:
            say("User", turn["input"])
        for call in turn["tool_calls"]:
            text = "; ".join([f"{call['tool']}: {call['status'] or 'ok'}{uncounted(call)}", *details(call)])
            say("Tool", text, "" if call["is_ok"] else "red")
        if turn["output"]:
            say("Agent", turn["output"])
    for row in conversation["outcomes"]:
        say("Outcome", row["event"] + ("" if row["value"] is None else f" {row['value']:g}") + uncounted(row))
    for row in conversation["scores"]:
        say("Score", f"{row['grader']} {row['score']:g}. {row['rationale'] or ''}")
    out.print()
