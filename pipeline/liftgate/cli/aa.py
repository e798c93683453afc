"""liftgate aa"""

from typing import TYPE_CHECKING, Annotated

import typer

from liftgate.cli.options import JsonOption, ProjectOption, UsersFromOption
from liftgate.cli.printing import print_json
from liftgate.cli.progress import showing_progress
from liftgate.decide.wording import counted, percent
from liftgate.design.project import Folder
from liftgate.report.terminal import console, plain, print_rows

if TYPE_CHECKING:
    from liftgate.planning.aa import Calibration


def aa(
    name: Annotated[str | None, typer.Argument(help="The design whose metrics to test. Default: every one.")] = None,
    project: ProjectOption = None,
    source: UsersFromOption = None,
    splits: Annotated[int, typer.Option(min=20, max=100_000, help="How often to split the users.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same splits.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Split real users at random many times, and count each metric's false positives.

    Example: liftgate aa triage --splits 2000
    """
    from liftgate.planning.aa import calibrations
    from liftgate.workflows.backtest import run_backtests

    with showing_progress() as progress:
        backtests = run_backtests(Folder.locate(project), name, source, progress)
        found = [
            calibrations(one.design, one.look, one.samples, splits, seed, lambda done: progress("Splitting", str(done)))
            for one in backtests
        ]
    pairs = list(zip(backtests, found, strict=True))
    if as_json:
        print_json([{"experiment": one.name} | vars(row) for one, rows in pairs for row in rows])
        return
    for one, rows in pairs:
        users = f"{one.samples[one.look.window].users:,} of {one.source}"
        console().print(plain(f"{one.name}: {counted(splits, 'split')} of {users}, at alpha {one.design.alpha:g}."))
        cells = ((row.metric, *_figures(row), f"{row.verdict}. {row.note or ''}") for row in rows)
        print_rows(("Metric", "False positives", "Uniform (p)", "Verdict"), cells)
        console().print()


def _figures(row: "Calibration") -> tuple[str, str]:
    if not row.splits:
        return "", ""
    rate, low, high = (percent(share or 0) for share in (row.false_positive_rate, row.rate_low, row.rate_high))
    return f"{rate} ({low} to {high})", f"{row.uniformity_p:.2g}"
