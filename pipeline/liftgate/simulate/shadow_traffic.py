"""A week in which a shorter prompt shadows the support agent."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import yaml

from liftgate.design.digests import digest
from liftgate.design.shadow import ShadowDesign
from liftgate.logs.records import ShadowCount
from liftgate.simulate.support_agent import MODEL

NAME = "shadow_short_prompt"
BEGAN = datetime(2026, 2, 9, tzinfo=UTC)
REQUESTS, ELIGIBLE_SHARE, SAMPLE_RATE = 10_000, 0.8, 0.1
DESIGN = f"""\
kind: shadow
hypothesis: A shorter prompt costs less on real requests, and is no less careful.
arms: [production, short_prompt]
start: 2026-02-09
end: 2026-02-15
sample_rate: {SAMPLE_RATE}
primary: cost_per_trial
guardrails:
  completion_rate: {{absolute: 0.03}}
  attempted_effect_rate: {{absolute: 0.05}}
"""


def shadow_logs(seed: int) -> tuple[dict[str, list[dict[str, Any]]], list[ShadowCount]]:
    random, logs = np.random.RandomState(seed), defaultdict(list)
    counts = {"seen": REQUESTS, "eligible": (eligible := random.binomial(REQUESTS, ELIGIBLE_SHARE))}
    counts |= {"sampled": (sampled := random.binomial(eligible, SAMPLE_RATE)), "shed": random.binomial(sampled, 0.01)}
    for number in range(sampled - counts["shed"]):
        ts, wants_refund, size = BEGAN + timedelta(7 * random.rand()), random.rand() < 0.2, random.lognormal(0, 0.3)
        for arm, prompt_tokens in (("production", 1500), ("short_prompt", 900)):
            call, is_ok = {"invocation_id": f"{arm}-{number}", "ts": ts}, random.rand() > 0.01
            refunds = is_ok and wants_refund != (random.rand() < 0.01)
            usage = {"input_tokens": int(prompt_tokens * size), "output_tokens": random.randint(80, 200)}
            logs["model_calls"].append(call | usage | {"model_version": MODEL})
            logs["tool_calls"].append(call | {"tool": "lookup_order", "effect": "read"})
            if refunds:
                refund = {"tool": "issue_refund", "effect": "write", "ts": ts + timedelta(seconds=1)}
                logs["tool_calls"].append(call | refund)
            texts = {"input": "I would like my money back." if wants_refund else "Where is my order?"}
            if is_ok:
                texts["output"] = "Your refund is on its way." if refunds else "Your order has shipped."
            place = {"experiment": NAME, "arm": arm, "case_id": digest(number), "status": "ok" if is_ok else "timeout"}
            latency_ms = round(400 + 0.3 * prompt_tokens * size + 6 * usage["output_tokens"])
            timing = {"latency_ms": latency_ms, "queue_ms": random.exponential(40)}
            logs["trials"].append(call | place | texts | timing)
    setup = ShadowDesign.model_validate(yaml.safe_load(DESIGN) | {"logged_as": NAME}).arrangement
    return logs, [ShadowCount(BEGAN + timedelta(7), NAME, setup, stage, n) for stage, n in counts.items()]
