"""A test's size, in the terminal."""

from liftgate.decide import wording
from liftgate.decide.wording import counted, listed
from liftgate.design.online import OnlineDesign
from liftgate.planning.sizing import RateSize, TestSize
from liftgate.report.terminal import console, plain, print_rows


def print_rate_size(size: RateSize, power: float) -> None:
    print(f"For {power:.0%} power, each arm needs {counted(size.independent_units_per_arm, 'independent unit')}.")
    if size.users_per_arm != size.independent_units_per_arm or size.design_effect != 1:
        print(
            f"With a design effect of {size.design_effect:.2f}, that is {counted(size.users_per_arm, 'user')} an arm."
        )
    print(f"That takes {counted(size.days, 'day')}." if size.days else "Add --users-per-day to get the number of days.")


def print_test_size(design: OnlineDesign, size: TestSize, power: float, source: str) -> None:
    rows = []
    for row in size.metrics:
        metric, is_primary = design.metrics[row.metric], row.metric == design.primary
        change = wording.change(metric.display_unit, (-1 if is_primary else 1) * metric.worse_sign * row.change)
        rows.append(
            (
                row.metric,
                wording.level(metric.display_unit, row.baseline),
                f"find {change}" if is_primary else f"stay within {change}",
                f"{row.variance_removed_by_cuped:.0%}",
                f"{row.users:,}" if row.users else "no number is enough",
            )
        )
    print_rows(("Metric", "Baseline", "Must", "Variance that CUPED removes", "Users for this alone"), iter(rows))
    sentences = [f"\nFrom {source}."]
    if size.users:
        arms = listed(f"{count:,} in {arm}" for arm, count in size.users_per_arm.items())
        sentences.append(f"For a chance of {power:.0%} to ship, the test needs {size.users:,} such users: {arms}.")
    if size.days:
        weeks = f" Whole weeks even out weekdays, so plan {size.days + -size.days % 7}." if size.days % 7 else ""
        sentences.append(f"At this traffic that takes about {counted(size.days, 'day')}.{weeks}")
    else:
        sentences.append("At this traffic a year is not enough, because users who return add ever less.")
    sentences.append(
        f"As designed, in {counted(design.calendar.days, 'day')}, it gets about {size.users_as_designed:,} users "
        f"and a chance of {min(size.power_as_designed, 0.99):.0%}."
    )
    if 2 * size.days_measured < design.calendar.days:
        sentences.append(
            f"That is projected from only {counted(size.days_measured, 'day')}, and may be far too hopeful."
        )
    console().print(plain("\n".join(sentences)))
