"""Short names for content."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Of the content, whatever the order of keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]
