"""The turns and sessions of a live test that meet a user's condition, which may read a column of any log."""

from collections import defaultdict
from functools import cached_property

from liftgate.design.expressions import Expression, Kind, no_such_column
from liftgate.design.live_expressions import column
from liftgate.design.row_columns import FACT_COLUMNS, log_of
from liftgate.errors import LiftgateError
from liftgate.warehouse.measured_rows import nested, same
from liftgate.warehouse.measures import with_steps
from liftgate.warehouse.questions.traffic import LOGGED_NAMES, LoggedRowSql, Traffic

# A bare name belongs to the first of these that has it.
SOURCES = ("turns", "tool_calls", "outcomes", "model_calls", "scores", "transcripts", "sessions", "users")
SESSION = ("user_key", "session_key")
KEYS = {"users": ("unit_key",), "outcomes": SESSION, "sessions": SESSION}
OWN: dict[str, dict[str, tuple[str, Kind]]] = {
    "users": {"arm": ("arm", "name"), "user_id": ("user_id", "text")},
    "transcripts": {"input": ("input", "text"), "output": ("output", "text")},
}
NEWEST_SCORES = """
select * from stg_scores where score is not null
qualify ts_us = max(ts_us) over (partition by invocation_key, grader, label_for, score_id)"""


def has_column(traffic: Traffic, source: str, name: str) -> bool:
    if source in OWN:
        return name in OWN[source] or (source == "users" and traffic.has_fact(name))
    found, log = column(name, source, traffic.project.settings), log_of(source)
    is_own = (found.is_fact and found.name != "trusted_score") or found.name in LOGGED_NAMES.get(source, ())
    return is_own or bool(traffic.further[log].text(name))


def place_of(traffic: Traffic, name: str, sources: tuple[str, ...] = SOURCES) -> tuple[str, str]:
    """Return the source of a column, which its name may start with, and its name there."""
    prefix, _, rest = name.replace("exposures.", "turns.").replace("attributes.", "users.").partition(".")
    places = [(prefix, rest)] if prefix in SOURCES and rest else []
    for source, bare in (*places, *((source, name) for source in sources)):
        if has_column(traffic, source, bare):
            return source, bare
    known = [fact for source in SOURCES for fact in OWN.get(source) or FACT_COLUMNS[source]]
    known += [logged for columns in traffic.further.values() for logged in columns.names]
    raise LiftgateError(no_such_column(name, "any log", known))


class Selection:
    """A turn is chosen if it meets the condition with any of its calls and scores, and its session's outcomes."""

    def __init__(self, traffic: Traffic, condition: Expression, sources: tuple[str, ...] = SOURCES) -> None:
        self.traffic, self.condition = traffic, condition
        self.places = {name: place_of(traffic, name, sources) for name in condition.columns}
        read = {source for name, (source, _) in self.places.items() if name != "status"}
        if "status" in self.places and "model_calls" in read and "tool_calls" not in read:
            self.places["status"] = "model_calls", "status"

    @property
    def is_of_users(self) -> bool:
        return all(source == "users" for source, _ in self.places.values())

    @property
    def reads_sessions(self) -> bool:
        return any(KEYS.get(source) == SESSION for source, _ in self.places.values())

    @cached_property
    def _facts(self) -> list[str]:
        return [bare for source, bare in self.places.values() if source == "users" and bare not in OWN["users"]]

    def _column(self, name: str) -> tuple[str, Kind]:
        source, bare = self.places[name]
        if source in OWN:
            return OWN[source].get(bare) or (f"fact_{self._facts.index(bare) + 1}", "untyped")
        return LoggedRowSql(self.traffic.project, source, self.traffic).column(bare, self.condition.literals_of(name))

    def _rows(self, source: str) -> str:
        traffic, names = self.traffic, [bare for place, bare in self.places.values() if place == source]
        with_logged = any(bare not in FACT_COLUMNS.get(source, ()) for bare in names)
        match source:
            case "users":
                return traffic.members(self._facts)
            case "scores":
                return NEWEST_SCORES
            case "transcripts":
                since_us = traffic.project.settings.text_from_us
                return f"select * from raw.transcripts where problem is null and ts_us >= {since_us}"
            case "turns":
                turns = nested(traffic.rows("turns", with_logged=with_logged))
                return f"select *, turn_key as invocation_key from {turns} as turns"
            case "sessions":
                days = "days as (select scope_id, day as scope_day from plan.scope_days)"
                return with_steps([days], traffic.rows("session_sums", with_logged=with_logged))
        return traffic.rows(source)

    def _step(self, source: str, keys: tuple[str, ...]) -> str:
        read = (f"{self._column(name)[0]} as {alias}" for name, alias in self._aliases[source].items())
        return nested(f"select {', '.join([*keys, *read])}\nfrom {nested(self._rows(source))} as given")

    @cached_property
    def _aliases(self) -> dict[str, dict[str, str]]:
        aliases: dict[str, dict[str, str]] = defaultdict(dict)
        for number, (name, (source, _)) in enumerate(self.places.items(), 1):
            aliases[source][name] = f"column_{number}"
        return aliases

    @cached_property
    def _is_met(self) -> str:
        def resolve(name: str) -> tuple[str, Kind]:
            return self._aliases[self.places[name][0]][name], self._column(name)[1]

        try:
            return f"coalesce({self.condition.sql(resolve, self.traffic.terms.dialect, 'boolean')}, false)"
        except ValueError as error:
            raise LiftgateError(f"--where: {error}") from None

    def units(self) -> str:
        """Return a query for the chosen units, if the condition reads only facts about them."""
        return f"select unit_key from {self._step('users', KEYS['users'])} as users\nwhere {self._is_met}"

    def turns(self) -> str:
        """Return a query for the chosen turns."""
        turn = (*SESSION, "invocation_key", "unit_key", "started_us")
        lines = [
            f"select distinct {', '.join(f'turns.{key}' for key in turn)}",
            f"from {self._step('turns', turn)} as turns",
        ]
        for source in sorted({"users", *(source for source, _ in self.places.values())} - {"turns"}):
            keys = KEYS.get(source, ("invocation_key",))
            join = "join" if source == "users" else "left join"
            lines.append(f"{join} {self._step(source, keys)} as {source} on {same(keys, 'turns', source)}")
        return "\n".join([*lines, f"where {self._is_met}"])

    def sessions(self) -> str:
        """Return a query for the sessions that have a chosen turn."""
        return f"select distinct user_key, session_key, unit_key, started_us\nfrom {nested(self.turns())} as turns"
