"""What logging and teeing add to a turn, and how long they make the service wait. Prints Markdown tables."""

import base64
import random
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from liftgate import Answer, Logger, Shadow, serve
from liftgate.agent.redaction.redactor import Redactor
from liftgate.design.project import Folder
from liftgate.design.variants import Variant
from liftgate.workflows.serving_file import NO_TEST, write_agents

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
redact: {redact}
"""


LARGE_REQUESTS = {
    "a short request": ("Where is my order?", []),
    "400 KB of text": ("Where is my order 1234? " * 17_000, []),
    "a 1.5 MB image": (base64.b64encode(random.Random(0).randbytes(1_125_000)).decode(), []),
    "a runaway `redact` pattern": ("a" * 500, ["a*a*a*a*a*a*a*a*b"]),
}
# Repeated, each makes some pattern start again and again.
AWKWARD_TEXTS = (
    "a",
    "1",
    "1234 ",
    " ",
    "a@",
    "a.",
    "sk-",
    "eyJ-",
    "://a:",
    "token",
    "token:'",
    "basic ",
    "-----BEGIN ",
)


def declare(root: Path, seconds: int, redact: list[str]) -> None:
    digest = Variant("v2", {"seconds": seconds}).digest
    design = DESIGN.format(today=datetime.now(UTC).date(), digest=digest, redact=redact)
    files = {"candidate.py": CANDIDATE, "variants/v2.yaml": f"seconds: {seconds}", "experiments/s.yaml": design}
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def waits_ms(root: Path, text: str, redact: list[str]) -> tuple[float, float, float]:
    """The median tee, and the p99.9 and the longest delay of a loop that wakes each millisecond."""
    declare(root, 0, redact)
    shadow, tees, delays = Shadow("s", project=root), [], []
    for number in range(5):
        began = time.perf_counter()
        shadow.tee(str(number), {"text": text}, "Done.")
        tees.append(time.perf_counter() - began)
        while (now := time.perf_counter()) < began + 1.5:
            time.sleep(0.001)
            delays.append(time.perf_counter() - now - 0.001)
    assert not shadow.stopped
    shadow.close(drain=False)
    return 1000 * np.median(tees), 1000 * np.quantile(delays, 0.999), 1000 * max(delays)


def redaction_seconds(unit: str, size: int) -> float:
    began = time.process_time()
    Redactor([], []).clean(unit * (size // len(unit)), None)
    return time.process_time() - began


def added_ms(root: Path, seconds: int) -> np.ndarray:
    declare(root, seconds, [])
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
    assert not shadow.stopped
    assert not logger.dropped
    shadow.close(drain=False)
    logger.close()
    return 1000 * np.quantile(times, [0.5, 0.99, 0.999])


def serve_ms(root: Path) -> np.ndarray:
    """With a test of two prompts of 10 KB. The rows are the call alone, and the call with reading its `config`."""
    variant = {"digest": "d", "config": {"prompt": "Be brief. " * 1000}}
    arms = [variant | {"arm": str(n), "first_bucket": 5000 * n, "end_bucket": 5000 * (n + 1)} for n in (0, 1)]
    period = NO_TEST | {"start": None, "experiment": "t", "salt": "s", "control": variant, "arms": arms}
    write_agents(Folder(root), {"default": [period]})
    times = []
    for number in range(TURNS):
        began = time.perf_counter()
        served = serve(f"user-{number}", root)
        returned = time.perf_counter()
        assert served.config
        times.append((returned - began, time.perf_counter() - began))
        time.sleep(1 / TURNS_A_SECOND)
    return 1000 * np.quantile(times, [0.5, 0.99, 0.999], axis=0).T


if __name__ == "__main__":
    print("| The candidate | Median, ms | p99 | p99.9 |\n|---|---|---|---|")
    for title, seconds in (("answers at once", 0), ("hangs, and the queue is full", 3600)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {title} | {' | '.join(f'{ms:.2f}' for ms in added_ms(Path(folder), seconds))} |")
    print("\n| Teed | The tee, ms | The service's delay: p99.9 | Longest |\n|---|---|---|---|")
    for title, (text, redact) in LARGE_REQUESTS.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {title} | {' | '.join(f'{ms:.1f}' for ms in waits_ms(Path(folder), text, redact))} |")
    growth = {unit: redaction_seconds(unit, 400_000) / redaction_seconds(unit, 100_000) for unit in AWKWARD_TEXTS}
    print(f"\nFour times as much awkward text takes at most {max(growth.values()):.1f} times as long to redact.")
    # Last, because the thread that `serve` starts would warn that its file is gone.
    print("\n| Timed | Median, ms | p99 | p99.9 |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, row in zip(("`serve`", "`serve`, and reading `config`"), serve_ms(Path(folder)), strict=True):
            print(f"| {title} | {' | '.join(f'{ms:.3f}' for ms in row)} |")
