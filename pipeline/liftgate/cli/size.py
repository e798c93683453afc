"""liftgate size"""

import math
from typing import Annotated, Any

import typer

from liftgate.cli.options import JsonOption, ProjectOption, UsersFromOption
from liftgate.cli.printing import print_json
from liftgate.cli.progress import showing_progress
from liftgate.design.metrics import Limit
from liftgate.design.online import OnlineDesign
from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError

RATE_ONLY = ("baseline", "alpha", "arms", "sessions_per_user", "icc", "sessions_cv", "users_per_day")
DESIGN_ONLY = ("source", "traffic")


def _number(low: float, high: float, help_: str) -> Any:
    def within(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise typer.BadParameter(f"use a number from {low:g} to {high:g}.")
        return value

    return typer.Option(callback=within, metavar="NUMBER", help=help_)


def size(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="The design to size from the project's logs.")] = None,
    project: ProjectOption = None,
    effect: Annotated[float | None, _number(-1e15, 1e15, "The gain to find: 0.02 is 2 points of a rate.")] = None,
    lift: Annotated[float | None, _number(-100, 100, "The gain as a share of the baseline: 0.05 is 5%.")] = None,
    power: Annotated[float, _number(0.5, 0.999, "The wanted chance to ship, if the gain is real.")] = 0.8,
    source: UsersFromOption = None,
    traffic: Annotated[float, _number(1e-6, 1e6, "The test's share of those users.")] = 1.0,
    baseline: Annotated[float | None, _number(1e-9, 1 - 1e-9, "Without NAME: today's rate, such as 0.61.")] = None,
    alpha: Annotated[float, _number(1e-9, 0.5, "Without NAME: two-sided.")] = 0.05,
    arms: Annotated[int, typer.Option(min=2, help="Without NAME: equal arms, the control included.")] = 2,
    sessions_per_user: Annotated[float, _number(1, 1e6, "Without NAME: the mean over the whole test.")] = 1.0,
    icc: Annotated[float | None, _number(0, 1, "Without NAME: the correlation of one user's sessions.")] = None,
    sessions_cv: Annotated[
        float, _number(0, 100, "Without NAME: the standard deviation of sessions per user, over their mean.")
    ] = 0.0,
    users_per_day: Annotated[float | None, _number(1e-3, 1e12, "Without NAME: new users a day, in all arms.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say how many users and days a test needs.

    From a rate: liftgate size --baseline 0.61 --effect 0.02

    From the logs, with CUPED and the guardrails: liftgate size triage --effect 0.02
    """
    from liftgate.planning.sizing import Sizer, size_from_rate
    from liftgate.report.sizes import print_rate_size, print_test_size

    for option in context.command.params:
        if option.name in (RATE_ONLY if name else DESIGN_ONLY) and context.params[option.name] != option.default:
            raise LiftgateError(f"{option.opts[0]}: applies only {'without' if name else 'with'} a design's name.")
    gain = _gain(effect, lift)
    if name is None:
        if baseline is None or gain is None:
            raise LiftgateError("Give --baseline and --effect, or a design's name. See `liftgate size --help`.")
        change = math.copysign(gain.amount(baseline), effect or lift or 0)
        if not 0 <= baseline + change <= 1:
            raise LiftgateError(
                "The effect takes the rate beyond 0 to 1. Write 2 points as --effect 0.02, or -0.02 for a fall."
            )
        if sessions_per_user > 1 and icc is None:
            raise LiftgateError("--sessions-per-user needs --icc, as one user's sessions are alike. Try --icc 0.2.")
        clusters = {"per_user": sessions_per_user, "correlation": icc or 0, "variation": sessions_cv}
        sized = size_from_rate(
            baseline, change, alpha=alpha, power=power, arms=arms, users_per_day=users_per_day, **clusters
        )
        if as_json:
            print_json(sized)
        else:
            print_rate_size(sized, power)
        return

    from liftgate.workflows.backtest import run_backtests

    folder = Folder.locate(project)
    design = load_project(folder).design(name, OnlineDesign)
    if design.primary and not (gain := gain or design.min_effect):
        raise LiftgateError(
            f"Say what gain in {design.primary} to find: --effect, --lift, or `min_effect` in the design."
        )
    with showing_progress() as progress:
        (backtest,) = run_backtests(folder, name, source, progress)
    found = Sizer(design, backtest.look, gain).size(power, traffic)
    if as_json:
        print_json(found)
    else:
        print_test_size(design, found, power, backtest.source)


def _gain(effect: float | None, lift: float | None) -> Limit | None:
    if effect is None and lift is None:
        return None
    if (effect is not None and lift is not None) or math.isclose(effect or lift or 0, 0, abs_tol=1e-12):
        raise LiftgateError("Give one of --effect and --lift, and not 0.")
    return Limit(absolute=abs(effect)) if effect else Limit(relative=abs(lift or 0))
