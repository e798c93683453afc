"""Many small experiments in one project, so that one run of the pipeline serves a whole module of tests."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from itertools import count

from helpers.projects import Project

PRICES = {"flash": {"input": 0.3, "cached_input": 0.075, "output": 2.5}}
ARMS = ("control", "treatment")


def ratio(numerator, denominator="users", better="higher"):
    return {"numerator": numerator, "denominator": denominator, "better": better}


RESOLUTION = ratio({"sessions_without": "handoff"}, "sessions")
SPEND = ratio({"sum": "purchase"})
COST = ratio("cost_usd", "sessions", "lower")
P95 = {"quantile": 0.95, "of": "turn_latency_ms", "better": "lower"}


class Scenario:
    """An experiment's designs and log rows. Its ids carry its name, and times are hours from its start."""

    def __init__(self, name, start=date(2026, 3, 2)):
        self.name, self.start = name, start
        self.designs, self.logs = {}, defaultdict(list)
        self._numbers = count()

    def day(self, index):
        return self.start + timedelta(index)

    def at(self, hours):
        return datetime.combine(self.start, time(), UTC) + timedelta(hours=hours)

    def id(self, given):
        return None if given is None else f"{self.name}-{given}"

    def design(self, metric=RESOLUTION, *, name=None, days=1, others=None, **keys):
        """The primary metric is called `m`."""
        self.designs[name or self.name] = {
            "kind": "online",
            "arms": dict.fromkeys(ARMS, 1),
            "start": self.start,
            "end": self.day(days - 1),
            "outcome_window": "24h",
            "primary": "m",
            "metrics": {"m": metric, **(others or {})},
        } | keys

    def turn(self, user, arm, /, hours=1, session="s", *, latency_ms=1000, call=None, **columns):
        """An exposure, and a model call unless `latency_ms` is None. Returns the invocation id."""
        invocation = self.id(f"turn-{next(self._numbers)}")
        row = {"user_id": self.id(user), "ts": self.at(hours), "experiment": arm and self.name, "arm": arm}
        self.logs["exposures"].append(row | {"session_id": session, "invocation_id": invocation} | columns)
        if latency_ms is not None:
            self.call(invocation, hours + latency_ms / 3.6e6, **(call or {}))
        return invocation

    def call(self, invocation, hours, **columns):
        usage = {"model_version": "flash", "input_tokens": 1000, "output_tokens": 100}
        row = {"invocation_id": invocation, "ts": self.at(hours), "call_id": "call_0"}
        self.logs["model_calls"].append(row | usage | columns)

    def tool(self, invocation, hours, **columns):
        row = {"invocation_id": invocation, "ts": self.at(hours), "tool": "search", "status": "ok"}
        self.logs["tool_calls"].append(row | columns)

    def outcome(self, user, event, hours=2, session="s", **columns):
        row = {"user_id": self.id(user), "ts": self.at(hours), "event": event, "session_id": session}
        self.logs["outcomes"].append(row | columns)

    def clear_win(self, users=200, day=0, **turn):
        """40% of the control and 20% of the treatment are handed off."""
        for arm, handed_off in zip(ARMS, (4, 2), strict=True):
            for number in range(users):
                user = f"{arm}-{day}-{number}"
                self.turn(user, arm, 24 * day + 1, **turn)
                if number % 10 < handed_off:
                    self.outcome(user, "handoff", 24 * day + 2)

    def purchases(self, **values_by_arm):
        for arm, values in values_by_arm.items():
            for number, value in enumerate(values):
                self.turn(f"{arm}-{number}", arm)
                self.outcome(f"{arm}-{number}", "purchase", value=value)

    def write(self, project, **settings):
        project.write("liftgate.yaml", {"prices": PRICES} | settings)
        for name, design in self.designs.items():
            project.write(f"experiments/{name}.yaml", design)
        for log, rows in self.logs.items():
            project.write(f"logs/{log}/{self.name}.parquet", rows)
        return project


class World:
    """Scenarios lie months apart, because some checks read a whole log's days."""

    def __init__(self, kind=Scenario):
        self.kind, self.scenarios = kind, {}

    def new(self, name):
        self.scenarios[name] = self.kind(name, date(2010, 1, 4) + timedelta(weeks=14 * len(self.scenarios)))
        return self.scenarios[name]

    def scenario(self, build):
        scenario = self.new(build.__name__)
        build(scenario)
        return scenario

    def publish(self, root):
        project = Project(root)
        for scenario in self.scenarios.values():
            scenario.write(project)
        return project.run()
