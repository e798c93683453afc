"""The check that the design's unit is the one by which arms were assigned."""

from collections import defaultdict

from scipy import special

from liftgate.decide.checks import check
from liftgate.decide.live.evidence import Look, UnitGroups
from liftgate.decide.wording import counted, percent
from liftgate.tables.results import Finding

# The arm itself sets some columns, such as a prompt's version. Those have only a value or two in each arm.
FEWEST_GROUPS = 3
CORRELATION_TO_HOLD = 0.5
SHARE_TO_HOLD = 0.01


@check("unit")
def unit(look: Look) -> Finding:
    return _other_unit(look) or _without_unit(look) or Finding("pass", None, "The arms line up with no other column.")


def _without_unit(look: Look) -> Finding | None:
    if not (users := sum(count for day, count in look.evidence.users_without_unit.items() if day <= look.day)):
        return None
    column, share = look.design.unit, users / (users + sum(row.users for row in look.enrolments))
    found = f"Some exposures of {counted(users, 'user')} have no {column}, so they are left out."
    fix = f"Log it on every exposure, or say that they are not in the test with `population: {column} is not null`."
    return Finding("hold" if share > SHARE_TO_HOLD else "warn", share, f"{found} {fix}")


def _other_unit(look: Look) -> Finding | None:
    design = look.design
    if design.salt and not any(row.defies_salt for row in look.enrolments):
        return None
    columns: dict[str, list[UnitGroups]] = defaultdict(list)
    for row in look.evidence.unit_groups:
        columns[row.column_name].append(row)
    lined_up = []
    for name, arms in columns.items():
        if len(arms) > 1 and min(arm.groups for arm in arms) >= FEWEST_GROUPS:
            correlation, p = _clustering(arms)
            if correlation > CORRELATION_TO_HOLD and p * len(columns) < design.srm_alpha:
                lined_up.append((sum(arm.groups for arm in arms), name, correlation))
    if not lined_up:
        return None
    # Teams within an account line up too, but the account is what was assigned.
    _, name, correlation = min(lined_up)
    found = (
        f"The unit is probably wrong: those with the same {name} are nearly all in the same arm "
        f"(a correlation of {percent(min(correlation, 1))}). The intervals are then far too narrow."
    )
    fix = (
        f"If arms were assigned by it, set `unit: {name}`, and say why in `amended`. "
        "If the arm decides it, say so under `accept: {unit: REASON}`."
    )
    return Finding("hold", correlation, f"{found} {fix}")


def _clustering(arms: list[UnitGroups]) -> tuple[float, float]:
    """The intraclass correlation of the arm within groups, and the p of Pearson's test of independence."""
    units, groups = sum(arm.users for arm in arms), round(sum(arm.group_shares for arm in arms))
    chi_square = units * (sum(arm.concentration / arm.users for arm in arms) - 1)
    correlation = (chi_square / (len(arms) - 1) - (groups - 1)) / (units - groups)
    return correlation, float(special.chdtrc((groups - 1) * (len(arms) - 1), max(chi_square, 0)))
