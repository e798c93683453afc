import hashlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.java import run_java
from liftgate import assign

ROOT = Path(__file__).parents[2]
EVEN = {"control": 0.5, "treatment": 0.5}


def test_the_vectors_in_the_docs():
    rows = re.findall(
        r"^\| `(.+)` \| `(.+)` \| (\d+) \| (\w+) \| (\w+) \|$", (ROOT / "docs/services.md").read_text("utf-8"), re.M
    )
    assert len(rows) >= 4
    for salt, user, bucket, of_two, of_three in rows:
        assert int(hashlib.sha256(f"{salt}:{user}".encode()).hexdigest()[:16], 16) % 10_000 == int(bucket)
        assert assign(user, salt=salt, arms=EVEN) == of_two
        assert assign(user, salt=salt, arms={"a": 1, "b": 1, "c": 1}) == of_three


def test_agrees_with_java(tmp_path):
    # A share of 1/32 is 312.5 buckets, which Python's round() and Java's Math.round take differently.
    splits = [(0.5, 0.5), (1, 1, 1), (31, 1), (0.9, 0.07, 0.03)]
    cases = [("sält", f"用户-{n}-🙂", weights) for weights in splits for n in range(30_000)]
    lines = "".join("\t".join(map(str, (salt, user, *weights))) + "\n" for salt, user, weights in cases)
    printed = run_java(tmp_path, "Assign", given=lines.encode())
    arms = [assign(user, salt=salt, arms=dict(zip("012", weights, strict=False))) for salt, user, weights in cases]
    assert arms == printed.split()


def test_a_ramp_keeps_its_treated_users():
    early = [n for n in range(2000) if assign(n, salt="s", arms={"control": 9, "treatment": 1}) == "treatment"]
    assert 160 < len(early) < 240
    assert {assign(str(n), salt="s", arms=EVEN) for n in early} == {"treatment"}


@pytest.mark.parametrize("arms", [{}, {"a": 0, "b": 0}, {"a": 2, "b": -1}, {"a": 1, "b": float("nan")}])
def test_refuses_weights_that_give_no_split(arms):
    with pytest.raises(ValueError, match="weight"):
        assign("u", salt="s", arms=arms)


@pytest.mark.parametrize("user", [None, 42.0, b"42"])
def test_refuses_ids_that_would_hash_unlike_the_logged_ones(user):
    with pytest.raises(TypeError, match="user_id"):
        assign(user, salt="s", arms=EVEN)


def test_importing_liftgate_loads_nothing_heavy():
    code = "import sys, liftgate.agent; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "liftgate" in loaded
    assert not {"dagster", "dbt", "duckdb", "scipy", "numpy", "pydantic"} & set(loaded)
