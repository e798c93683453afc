"""Choosing requests by their id alone, so that every process chooses the same."""

import hashlib


def _hashed(purpose: str, request_id: object) -> bytes:
    return hashlib.sha256(f"{purpose}:{request_id}".encode(errors="replace")).digest()


def is_sampled(experiment: str, request_id: object, rate: float) -> bool:
    return int.from_bytes(_hashed(experiment, request_id)[:8], "big") < rate * 2**64


def pair_key(experiment: str, request_id: object) -> str:
    """It names no user and no request. Only someone who has the request's id can find its pair, as `forget` must."""
    return _hashed(f"pair:{experiment}", request_id).hex()[:24]
