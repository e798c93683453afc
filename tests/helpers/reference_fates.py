"""What becomes of each row by a test's final day, in plain Python, written from docs/checks.md."""

from collections import Counter, defaultdict
from datetime import timedelta

from helpers.reference import left_for_another

DAY = timedelta(days=1)


def copies(outcomes):
    """Each row with its fate as a copy, which is None for the first."""
    seen = defaultdict(list)
    for row in sorted(outcomes, key=lambda row: row["ts"]):
        values = row["session_id"], row["event"], row["value"]
        earlier = seen[row["user_id"], row["event_id"] or (row["ts"], values)]
        yield row, ("repeat" if values in earlier else "conflicting_copy") if earlier else None
        earlier.append(values)


def outcome_fates(count, logs, now):
    """By fate. `count` is the plain count of the same day."""
    start, ends = count.midnight(count.design["start"]), count.midnight(count.design["end"], 1)

    def is_out(ts):
        return any(first <= ts < last for first, last in count.outages)

    starts, first_logged, first_of_user = defaultdict(dict), {}, {}
    for row in sorted(logs["exposures"], key=lambda row: row["ts"]):
        first_logged.setdefault(row["session_id"], row["ts"])
        first_of_user.setdefault((row["user_id"], row["session_id"]), row["ts"])
    for row in sorted(count.own, key=lambda row: row["ts"]):
        starts[row["user_id"]].setdefault(row["session_id"], row["ts"])

    def session_of(row):
        """The start of the session that the row seems to be of, and why that is doubtful."""
        ts, named, known = row["ts"], row["session_id"], min(row["ts"] + DAY, now)
        own = {id_: at for id_, at in starts[row["user_id"]].items() if at < known}
        in_order = sorted(own, key=lambda id_: (own[id_], id_ or ""))
        started = [id_ for id_ in in_order if own[id_] <= ts]
        latest = own[started[-1] if started else in_order[0]] if own else None
        if named is None or started == [None]:
            return (None if left_for_another(logs["exposures"], own, row["user_id"], ts) else latest), None
        if named in own:
            is_under_way = first_of_user[row["user_id"], named] <= ts < own[named]
            return None if is_under_way else own[named], None
        if not started and in_order[:1] == [None]:
            return latest, None
        if len(others := [at[named] for at in starts.values() if at.get(named, known) < known]) == 1:
            return others[0], "other_user"
        return (latest, "unknown_session") if first_logged.get(named, known) >= known else (None, None)

    def placement(row):
        began, doubt = session_of(row)
        if is_out(row["ts"]):
            return "excluded"
        if began is None:
            return "not_in_test"
        if began >= ends or any(began < last and first < began + count.window for first, last in count.outages):
            return "excluded"
        if doubt:
            return doubt
        if row["ts"] < began:
            return "before_exposure"
        return "after_window" if row["ts"] >= began + count.window else "counted"

    return Counter(fate or placement(row) for row, fate in copies(logs["outcomes"]) if start <= row["ts"] < now)
