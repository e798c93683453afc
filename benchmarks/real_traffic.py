"""Whole decisions on real logs that are split at random: real_traffic.py FOLDER [SPLITS].

FOLDER has the projects retail and vanguard. Each split is a test with dates of its own, so that many share one run.
It prints a Markdown table, and then each kind of hold and warning with an example.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from datetime import date, timedelta
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import NamedTuple

import duckdb
import yaml

from timing import timed

HISTORY_DAYS, TESTS_IN_A_RUN = 28, 120
FIRST_MONDAY = date(1981, 1, 5)


class Traffic(NamedTuple):
    event: str
    is_good: bool
    starts: tuple[date, date]
    """The earliest and the latest."""
    days: int
    window: str
    users: tuple[int, ...]
    gain: float
    """The share of the treatment's failures that a gain mends."""


TRAFFIC = {
    "retail": Traffic("cancelled", False, (date(2011, 9, 12), date(2011, 10, 24)), 28, "168h", (300, 1500), 0.6),
    "vanguard": Traffic("confirm", True, (date(2017, 3, 29), date(2017, 4, 12)), 14, "24h", (300, 1000, 3000), 0.3),
}


class Truth(NamedTuple):
    gains: bool = False
    fewer_returns_in: str = ""
    """The arm that loses a third of its sessions after a user's first day."""
    has_fewer_turns: bool = False
    more_sessions: tuple[float, ...] = (0,)
    """The shares of the treatment's sessions that may take a further one, which succeeds."""


TRUTHS = {
    "No effect": Truth(),
    "2% to 20% more sessions": Truth(more_sessions=(0.02, 0.06, 0.1, 0.2)),
    "A plain gain": Truth(gains=True),
    "A gain, and users return less": Truth(gains=True, fewer_returns_in="treatment"),
    "A gain, and users return more": Truth(gains=True, fewer_returns_in="control"),
    "A gain, in fewer turns": Truth(gains=True, has_fewer_turns=True),
}


class Split(NamedTuple):
    traffic: str
    truth: str
    treated_share: float
    seed: int


def write_test(logs: duckdb.DuckDBPyConnection, root: Path, place: int, split: Split) -> None:
    traffic, truth, dice = TRAFFIC[split.traffic], TRUTHS[split.truth], Random(repr(split))
    start = traffic.starts[0] + timedelta(dice.randint(0, (traffic.starts[1] - traffic.starts[0]).days))
    # By whole weeks, so that each day keeps its weekday.
    shift = (FIRST_MONDAY + timedelta(weeks=16 * place) - start).days // 7 * 7
    name, end = f"t{place}", start + timedelta(traffic.days - 1)
    period = f"ts >= date '{start}' - {HISTORY_DAYS} and ts < date '{end}' + 9"

    def draw(purpose: str, key: str) -> str:
        return f"(md5_number('{dice.random()} {purpose}' || {key}) % 10000) / 10000"

    logs.execute(f"""
        create or replace temp table users as
        select user_id, min(ts)::date as first_day,
            if({draw("arm", "user_id")} < {split.treated_share}, 'treatment', 'control') as arm
        from {split.traffic}_exposures where ts::date between '{start}' and '{end}'
        group by user_id order by {draw("sample", "user_id")}, user_id limit {dice.choice(traffic.users)};

        create or replace temp table sessions as
        select *, ts >= '{start}' and arm = 'treatment' as is_treated,
            arm = '{truth.fewer_returns_in}' and ts::date > first_day
                and {draw("return", "session_id")} < 1 / 3 as is_gone
        from (select user_id, session_id, min(ts) as ts from {split.traffic}_exposures where {period} group by all)
        join users using (user_id);

        create or replace temp table extras as
        select user_id, session_id || ' again' as session_id, arm,
            ts + to_minutes((60 + 2880 * {draw("delay", "session_id")})::int) as ts
        from sessions where is_treated and {draw("again", "session_id")} < {dice.choice(truth.more_sessions)};

        create or replace temp table exposures as
        select user_id, session_id, turns.ts, arm from {split.traffic}_exposures as turns
        join sessions using (user_id, session_id)
        where not is_gone and not (
            {truth.has_fewer_turns} and is_treated and turns.ts > sessions.ts and {draw("turn", "turns.ts")} < 0.4
        )
        union all by name from extras;

        create or replace temp table outcomes as
        select outcomes.* from {split.traffic}_outcomes as outcomes
        semi join users using (user_id)
        asof left join sessions on outcomes.user_id = sessions.user_id and outcomes.ts >= sessions.ts
        where {period.replace("ts ", "outcomes.ts ")} and is_gone is not true and not coalesce(
            {truth.gains and not traffic.is_good} and is_treated
            and {draw("gain", "sessions.session_id")} < {traffic.gain}, false
        )
        union all by name
        select user_id, session_id, ts + interval 1 minute as ts, '{traffic.event}' as event from (
            select user_id, session_id, ts from extras
            union all
            select user_id, session_id, ts from sessions
            anti join (from {split.traffic}_outcomes where event = '{traffic.event}') using (user_id, session_id)
            where {truth.gains} and is_treated and not is_gone and {draw("gain", "session_id")} < {traffic.gain}
        )
        where {traffic.is_good}
    """)
    moved = f"'{name} ' || user_id as user_id, '{name} ' || session_id as session_id, ts + to_days({shift}) as ts"
    tested = f"if(ts >= '{start}', '{name}', null) as experiment, if(ts >= '{start}', arm, null) as arm"
    for log, further in (("exposures", tested), ("outcomes", "event")):
        (folder := root / "logs" / log).mkdir(parents=True, exist_ok=True)
        logs.execute(f"copy (select {moved}, {further} from {log}) to '{folder / name}.parquet'")
    rate = {"sessions_with" if traffic.is_good else "sessions_without": traffic.event}
    design = {
        "kind": "online",
        "arms": {"control": 1 - split.treated_share, "treatment": split.treated_share},
        "start": start + timedelta(shift),
        "end": end + timedelta(shift),
        "outcome_window": traffic.window,
        "primary": "success",
        "metrics": {"success": {"numerator": rate, "denominator": "sessions", "better": "higher"}},
    }
    (root / "experiments").mkdir(exist_ok=True)
    (root / "experiments" / f"{name}.yaml").write_text(yaml.safe_dump(design))


def decide(logs: duckdb.DuckDBPyConnection, splits: list[Split]) -> list[tuple[str, bool, dict[str, str]]]:
    """Return each test's final decision, whether its gain is clear, and the checks that did not pass then."""
    with tempfile.TemporaryDirectory() as folder:
        for place, split in enumerate(splits):
            write_test(logs, Path(folder), place, split)
        timed("-m", "liftgate", "run", "--project", folder)
        with duckdb.connect(Path(folder, "liftgate.duckdb"), read_only=True) as published:
            decisions = published.sql("select experiment, decision, ci_low > 0 from latest_decisions").fetchall()
            objections = defaultdict(dict)
            for name, check, detail in published.sql("""
                select experiment, check_name || ' ' || status, detail
                from health_checks join latest_decisions using (experiment, as_of)
                where status in ('warn', 'hold', 'fail')
            """).fetchall():
                objections[name][check] = detail
    found = {name: (decision, is_clear, objections[name]) for name, decision, is_clear in decisions}
    return [found[f"t{place}"] for place in range(len(splits))]


def main(folder: Path, count: int) -> None:
    logs = duckdb.connect()
    logs.execute("set timezone = 'UTC'; set enable_progress_bar = false")
    for name, (log, columns) in product(TRAFFIC, {"exposures": "", "outcomes": ", event"}.items()):
        # The shop's cancellations name no session.
        logs.execute(f"""
            create table {name}_{log} as
            select user_id::text as user_id, session_id::text as session_id, ts::timestamp as ts {columns} from (
                from read_parquet('{folder / name / "logs" / log}/*')
                union all by name select null as session_id where false
            )
        """)
    splits = (Split(*parts) for parts in product(TRAFFIC, TRUTHS, (0.5, 0.1), range(count)))
    rows, examples, kinds = defaultdict(Counter), {}, Counter()
    while batch := list(islice(splits, TESTS_IN_A_RUN)):
        for split, (decision, is_clear, objections) in zip(batch, decide(logs, batch), strict=True):
            # An invalid test shows no estimate, so its gain is taken to have been clear.
            is_clear = bool(is_clear) or decision == "invalid"
            counts = {"tests": 1, "ships": decision == "ship", "clear": is_clear, "warned": bool(objections)}
            rows[split.traffic, split.truth].update(counts | {"held": is_clear and decision != "ship"})
            if split.truth != "2% to 20% more sessions":
                kinds.update((split.traffic, check) for check in objections)
                examples |= {(split.traffic, check): detail for check, detail in objections.items()}
    print("| Logs | Truth | Tests | Ship | Clear gain | Of those, held or invalid | Any warning or hold |")
    print("|---" * 7 + "|")
    for (traffic, truth), counts in rows.items():
        names = ("tests", "ships", "clear", "held", "warned")
        print(f"| {traffic} | {truth} | {' | '.join(str(int(counts[name])) for name in names)} |")
    for key, times in kinds.most_common():
        print(f"\n{', '.join(key)}, {times} times: {examples[key]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50)
