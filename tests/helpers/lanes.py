"""Log files that arrive late, twice, changed or not at all."""

import random
from collections import defaultdict

from helpers.random_logs import fill_at_random
from helpers.random_measures import fill_with_measures
from helpers.scenarios import Scenario


class Lane:
    """One experiment's files, which arrive, change and go in a random order of their own. Lanes share the runs."""

    def __init__(self, project, seed, start, setup=None):
        """With one of SETUPS, the design has every kind of measure."""
        self.project, self.random = project, random.Random(seed)
        self.scenario = Scenario(f"lane_{seed}", start)
        if setup:
            fill_with_measures(self.scenario, self.random, setup, users=50)
        else:
            fill_at_random(self.scenario, self.random, users=50)
        design = self.scenario.designs[self.scenario.name]
        if seed % 2 and not setup:
            design["dimensions"] = ["tenure"]
            design["metrics"]["capped"] = design["metrics"]["cost"] | {"cap": {"quantile": 0.9}}
        self.files = defaultdict(list)
        for log, rows in self.scenario.logs.items():
            for row in rows:
                if log == "model_calls":
                    row["model_version"] = self.random.choice(["flash"] * 9 + ["flash-2"])
                day = row["ts"].date() if row["ts"] else 0
                self.files[f"logs/{log}/{self.scenario.name}/{day}-{self.random.randrange(2)}"].append(row)
        self.waiting = sorted(self.files, key=lambda name: name.rpartition("/")[2])
        if seed % 3:
            self.random.shuffle(self.waiting)
        self.arrived = []
        project.write(f"experiments/{self.scenario.name}.yaml", self.scenario.designs[self.scenario.name])

    def deliver(self, count):
        for name in self.waiting[:count]:
            self.arrived.append(name)
            self.project.write(f"{name}.parquet", self.files[name])
        del self.waiting[:count]

    def settle_before(self, day):
        """From now on, no file of an earlier day comes or changes."""
        self.arrived, self.waiting = (
            [name for name in names if name.rpartition("/")[2] >= str(day)] for names in (self.arrived, self.waiting)
        )

    def step(self, number):
        if number == 0:
            return self.deliver(len(self.waiting) * 3 // 4)
        # Single changes matter most: after many at once, everything is stale anyway.
        change, name = self.random.choice(["few", "one", "rewrite", "remove", "copy"]), self.random.choice(self.arrived)
        if change in ("few", "one"):
            self.deliver(6 if change == "few" else 1)
        elif change == "remove":
            self.arrived.remove(name)
            (self.project.root / f"{name}.parquet").unlink()
        else:
            kept = [*self.files[name][::2], self.files[name][0] | {"ts": None}]
            self.project.write(f"{name}{'-again' * (change == 'copy')}.parquet", kept)
        return None
