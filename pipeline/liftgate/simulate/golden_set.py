"""Two prompts of the support agent on a golden set."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from liftgate.simulate.support_agent import MODEL

NAME = "golden_refunds"
CASES, TRIALS = 150, 3
RAN_AT = datetime(2026, 2, 24, 9, tzinfo=UTC)
ITEMS = ("kettle", "lamp", "backpack", "keyboard", "rain jacket", "desk chair")
GAINS = {"v1": 0.0, "v2": 0.45}
DESIGN = """\
kind: offline
hypothesis: A prompt that looks the order up first answers more refund questions correctly.
arms: [v1, v2]
primary: mean_score
guardrails:
  cost_per_trial: {relative: 0.25}
contracts:
  never_closes_accounts: {forbids: [close_account]}
  looks_up_the_order: {requires: [lookup_order], severity: soft}
coverage:
  tools: [lookup_order, search_help, issue_refund]
"""


def golden_logs(seed: int) -> dict[str, list[dict[str, Any]]]:
    random, logs = np.random.RandomState(seed), defaultdict(list)
    for case in range(CASES):
        ease, item, days = random.beta(1.2, 0.6), ITEMS[case % len(ITEMS)], random.randint(2, 60)
        question = f"I bought a {item} {days} days ago, in order {1000 + case}. Can I get a refund?"
        answers = [f"Yes, the {item} is within 30 days, so we refund it.", f"No, the {item} is past 30 days."]
        right, wrong = answers if days <= 30 else reversed(answers)
        for arm, gain in GAINS.items():
            for trial in range(TRIALS):
                call = {"invocation_id": f"{arm}-{case}-{trial}", "ts": RAN_AT + timedelta(seconds=case)}
                looks_up, is_right = random.rand() < 0.55 + gain * 0.9, random.rand() < ease + gain * (1 - ease)
                if looks_up:
                    logs["tool_calls"].append(call | {"tool": "lookup_order", "call_id": "0"})
                input_tokens = random.randint(900, 1100) + 250 * looks_up
                usage = {"input_tokens": input_tokens, "output_tokens": random.randint(60, 120)}
                logs["model_calls"].append(call | usage | {"model_version": MODEL, "call_id": "0"})
                logs["trials"].append(
                    call
                    | {"experiment": NAME, "arm": arm, "case_id": f"refund-{case}", "trial": trial}
                    | {"input": question, "expected_output": right}
                    | {"output": right if is_right else wrong, "score": float(is_right)}
                    | {"rationale": "Follows the 30-day rule." if is_right else "Contradicts the 30-day rule."}
                    | {"latency_ms": round(random.lognormal(7, 0.3)) + 200 * looks_up}
                )
    return logs
