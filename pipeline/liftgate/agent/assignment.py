"""Deterministic assignment of users to arms."""

import hashlib
from collections.abc import Mapping
from numbers import Integral

from liftgate.design.allocation import BUCKETS, bucket_ranges


def bucket_of(user_id: object, salt: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{salt}:{user_id}".encode()).digest()[:8], "big") % BUCKETS


def assign(user_id: str | int, *, salt: str, arms: Mapping[str, float]) -> str:
    """Return the arm of a user. `arms` maps names to weights, the control first.

    >>> assign("user-1", salt="triage-v2", arms={"control": 0.5, "treatment": 0.5})
    'treatment'
    """
    # None or 42.0 would hash without complaint, and differently from the id in the logs.
    if isinstance(user_id, bool) or not isinstance(user_id, str | Integral):
        raise TypeError(f"user_id must be text or an integer, not {type(user_id).__name__}")
    bucket = bucket_of(user_id, salt)
    return next(arm for arm, buckets in bucket_ranges(arms).items() if bucket in buckets)
