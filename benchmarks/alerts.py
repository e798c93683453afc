"""How often production's metrics raise an alert, rightly and wrongly: alerts.py [FOLDER].

FOLDER has the projects retail and vanguard, whose traffic is watched as it is. The rest is simulated.
"""

import shutil
import sys
import tempfile
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import yaml

from liftgate import Project
from liftgate.decide.live.watching import least_change
from liftgate.stats.changes import FEWEST_EARLIER_DAYS, Day, alerts

EVENTS = {"retail": "cancelled", "vanguard": "confirm"}


def raised(days, worse_sign=1, *, is_share=True):
    """Return the number of each day on which an alert began."""
    found = alerts(days, worse_sign, partial(least_change, is_share=is_share))
    return [day.number for day, (was, now) in zip(days, pairwise([None, *found]), strict=True) if now and not was]


def simulated(random, rates, sessions=2000, spread=0.05):
    """Weekends have half the sessions and fail a fifth more. Each day's rate also strays by `spread` of itself."""
    days = []
    for number, rate in enumerate(rates):
        is_weekend = number % 7 >= 5
        count = sessions // 2 if is_weekend else sessions
        value = random.binomial(count, rate * (1.2 if is_weekend else 1) * random.lognormal(0, spread)) / count
        days.append(Day(number, value, value * (1 - value) / count, count))
    return days


def false_alerts(runs, seed=1):
    random = np.random.RandomState(seed)
    return np.mean([len(raised(simulated(random, [0.05] * (90 + FEWEST_EARLIER_DAYS)))) for _ in range(runs)])


def alerted_within(runs, days, seed=2):
    """Return the share of doubled rates that have an open alert once so many days of them count."""
    random, found = np.random.RandomState(seed), []
    for run in range(runs):
        series = simulated(random, [0.05] * (28 + run % 7) + [0.1] * days)
        found.append(alerts(series, 1, partial(least_change, is_share=True))[-1] is not None)
    return np.mean(found)


def real_days(folder, name):
    """Return each metric's days. A run keeps twelve weeks at most, so several are joined."""
    event = EVENTS[name]
    metrics = {
        f"sessions with {event}": {"numerator": {"sessions_with": event}, "denominator": "sessions"},
        f"{event} per user": {"numerator": {"count": event}, "denominator": "users"},
        "turns per session": {"numerator": "turns", "denominator": "sessions"},
        "sessions per user": {"numerator": "sessions", "denominator": "users"},
        "p90 of turns": {"quantile": 0.9, "of": {"from": "sessions", "value": "turns"}},
    }
    found = defaultdict(dict)
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(folder / name / "logs", Path(root, "logs"), copy_function=shutil.copyfile)
        settings = {"metrics": {title: metric | {"better": "lower"} for title, metric in metrics.items()}}
        Path(root, "liftgate.yaml").write_text(yaml.safe_dump(settings))
        for as_of in {"retail": ("2011-10-05", None), "vanguard": (None,)}[name]:
            Project(root).run(as_of)
            for row in Project(root).sql("from production_metrics").to_pylist():
                day = Day(row["day"].toordinal(), row["value"], row["se"] ** 2, row["users"])
                found[row["metric"], row["display_unit"]].setdefault(day.number, day)
    return {key: sorted(days.values()) for key, days in found.items()}


def main(folder):
    print(f"False alerts in 90 simulated days: {false_alerts(300):.2f}")
    for days in (1, 2):
        print(f"A doubled rate has an alert once {days} of its days count: {alerted_within(1000, days):.1%}")
    print("\n| Traffic | Metric | Days watched | Alerts if lower is better | If higher is |\n|---|---|---|---|---|")
    for name in EVENTS if folder else ():
        for (metric, unit), days in real_days(folder, name).items():
            watched = days[-1].number - days[FEWEST_EARLIER_DAYS].number + 1
            counts = [len(raised(days, sign, is_share=unit == "share")) for sign in (1, -1)]
            print(f"| {name} | {metric} | {watched} | {counts[0]} | {counts[1]} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
