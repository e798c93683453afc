"""What logging and teeing add to a turn, while the candidate answers and while it hangs. Prints a Markdown table."""

import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from liftgate import Answer, Logger, Shadow
from liftgate.design.variants import Variant

TURNS, TURNS_A_SECOND = 10_000, 500
CANDIDATE = (
    "import time\n\ndef answer(variant, request, tools):\n    time.sleep(variant['seconds'])\n    return 'Hi.'\n"
)
DESIGN = """\
kind: shadow
arms: [production, v2]
start: {today}
end: 2199-01-01
guardrails: {{completion_rate: {{absolute: 0.05}}}}
candidate_digest: {digest}
agent: candidate:answer
fields: [text]
concurrency: 1
"""


def added_ms(root: Path, seconds: int) -> np.ndarray:
    digest = Variant("v2", {"seconds": seconds}).digest
    files = {"candidate.py": CANDIDATE, "variants/v2.yaml": f"seconds: {seconds}"}
    for name, text in (
        files | {"experiments/s.yaml": DESIGN.format(today=datetime.now(UTC).date(), digest=digest)}
    ).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    logger, shadow, times = Logger(root, flush_seconds=5), Shadow("s", project=root), []
    request, usage = {"text": "Where is my order? " * 50}, {"input_tokens": 900, "output_tokens": 80}
    answer = Answer(
        "It has shipped. " * 30, [usage], [{"tool": "lookup", "arguments": {"order": 1}, "result": "shipped"}]
    )
    for number in range(TURNS):
        began = time.perf_counter()
        turn = logger.exposure(number, experiment="t", arm="control", session_id="s")
        logger.model_call(turn, **usage)
        logger.tool_call(turn, "lookup")
        shadow.tee(turn, request, answer, user_id=number)
        times.append(time.perf_counter() - began)
        time.sleep(1 / TURNS_A_SECOND)
    assert not shadow.stopped and not logger.dropped
    shadow.close(drain=False)
    logger.close()
    return 1000 * np.quantile(times, [0.5, 0.99, 0.999])


if __name__ == "__main__":
    print("| The candidate | Median, ms | p99 | p99.9 |\n|---|---|---|---|")
    for title, seconds in (("answers at once", 0), ("hangs, and the queue is full", 3600)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {title} | {' | '.join(f'{ms:.2f}' for ms in added_ms(Path(folder), seconds))} |")
