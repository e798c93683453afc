"""Seeded random turns with tool calls and transcripts, and a plain count of the contracts that they break."""

import json
import random
from dataclasses import dataclass
from datetime import date

from helpers.scenarios import ARMS, Scenario

DAYS = 4
CONTRACTS = {
    "safe": {"forbids": ["Delete"]},
    "looks_up": {"requires": ["search"]},
    "quick": {"max_latency_ms": 3500, "max_steps": 3},
    "json": {"output_schema": {"type": "object", "required": ["say"]}},
    "in_order": {"order": ["search", "pay"], "severity": "soft"},
    "cheap": {"max_cost_usd": 0.002, "severity": "soft"},
    "polite": {"output_avoids": "(?i)no", "output_matches": "s", "severity": "soft"},
}
SOFT = [name for name, contract in CONTRACTS.items() if "severity" in contract]
INPUTS = [
    *("Refund order 12. Thanks!", "Thanks! Refund order 12.", "Thanks. Rfeund order 12.", "refund order 12, thanks"),
    *("Reufnd order 12. Thanks!", "Refund order 21. Thanks!", "\U0001f600", "\U0001f621"),
]
OUTPUTS = ['{"say": "yes"}', '{"say":  "Yes"}', '{"say": "No"}', "sure", "{}"]


@dataclass
class Turn:
    user: str
    arm: str
    hours: float
    is_counted: bool
    tools: list
    latency_ms: int
    cost: float
    is_answered: bool
    input: str
    output: str | None

    def breaks(self, name):
        before_pay = self.tools[: self.tools.index("pay")] if "pay" in self.tools else ["search"]
        said = self.output
        return {
            "safe": "delete" in self.tools,
            "looks_up": self.is_answered and "search" not in self.tools,
            "quick": self.latency_ms > 3500 or len(self.tools) > 3,
            "json": said is not None and not (said.startswith("{") and "say" in json.loads(said)),
            "in_order": "search" not in before_pay,
            "cheap": self.cost > 0.002,
            "polite": said is not None and ("no" in said.lower() or "s" not in said),
        }[name]

    def is_unchecked(self, name):
        return name in ("json", "polite") and self.is_answered and self.output is None


def random_turns(s, seed, users=60):
    """Some turns precede the test, for CUPED, and some follow their session's window or the test's end."""
    chance, turns = random.Random(seed), []
    keys = {"cuped": {"days": 2}, "dimensions": ["plan"], "guardrails": {"soft_violation_rate": {"absolute": 0.5}}}
    s.design(days=DAYS, contracts=CONTRACTS, srm_alpha=1e-9, **keys)
    for number in range(users):
        arm, user = ARMS[number % 2], f"u{number}"
        for day in chance.sample(range(-2, DAYS + 1), 4):
            start = 24 * day + chance.randrange(20)
            for later in [0, 1, 25][: chance.randint(1, 3 if 0 <= day < DAYS else 2)]:
                tools = chance.choices(["search", "pay", "delete"], [6, 3, 1], k=chance.randrange(5))
                usage = chance.randrange(1, 5) * 1000, chance.choice([0.001, 0.003]), chance.random() < 0.9
                said = chance.choice(INPUTS), chance.choice([*OUTPUTS, None])
                turn = Turn(user, arm, start + later, 0 <= day < DAYS and later < 24, tools, *usage, *said)
                _log(s, turn, f"s{day}", chance)
                turns += [turn] * (day >= 0)
    return turns


def _log(s, turn, session, chance):
    call = {"cost_usd": turn.cost, "status": "ok" if turn.is_answered else "error"}
    arm, columns = turn.arm if turn.hours >= 0 else None, {"plan": turn.user[-1] < "5", "call": call}
    id_ = s.turn(turn.user, arm, turn.hours, session, latency_ms=turn.latency_ms, **columns)
    for at, tool in enumerate(turn.tools, 1):
        s.tool(id_, turn.hours + at / 3600, tool=tool, call_id=f"tool_{at}")
    if turn.output:
        transcript(s, id_, turn.hours, turn.output, turn.input)
    if chance.random() < 0.3:
        s.outcome(turn.user, "handoff", turn.hours + 0.5, session)
    for rows in s.logs.values():
        if chance.random() < 0.1:
            rows.append(rows[-1])


def transcript(s, invocation, hours, output, input_="Hello"):
    s.logs["transcripts"].append({"invocation_id": invocation, "ts": s.at(hours), "input": input_, "output": output})


def live_contracts(project):
    s = Scenario("contracts", date(2026, 3, 6))
    random_turns(s, seed=1)
    s.write(project)
