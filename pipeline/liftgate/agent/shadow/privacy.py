"""What a candidate, and the shadow's logs, may see of a request."""

import os
import re
from collections.abc import Sequence
from typing import Any

from liftgate.design.secrets import CREDENTIAL, secret_values

PATTERNS = {
    "credential": r"(?i:bearer|basic) [\w.~+/=-]{12,}|\b(?:sk|pk|rk|ghp|xox[a-z])[-_][\w-]{10,}"
    r"|\bAKIA\w{16}|\bAIza[\w-]{30,}"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]*|(?i:password|passwd|api.?key|secret|token)\"?(?: is |\s*[:=]\s*)\S+",
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "card": r"\b\d(?:[ -]?\d){12,18}\b",
    "phone": r"\+\d[\d ()-]{7,16}\d|(?:\(\d{3}\)|\b\d{3})[ .-]\d{3}[ .-]\d{4}\b",
}


class Redactor:
    def __init__(self, further: Sequence[str]) -> None:
        secrets = [("credential", re.escape(secret)) for secret in secret_values(os.environ)]
        patterns = [*secrets, *PATTERNS.items(), *(("redacted", pattern) for pattern in further)]
        self.patterns = [(f"[{name}]", re.compile(pattern)) for name, pattern in patterns]

    def clean(self, value: Any, user_id: str | None) -> Any:
        """Of plain JSON data, at any depth."""
        if isinstance(value, dict):
            return {
                self.clean(k, user_id): self.clean(v, user_id) for k, v in value.items() if not CREDENTIAL.search(k)
            }
        if isinstance(value, list):
            return [self.clean(item, user_id) for item in value]
        if value is None or isinstance(value, bool | float):
            return value
        text = re.sub(rf"(?<!\w){re.escape(user_id)}(?!\w)", "[user]", str(value)) if user_id else str(value)
        for mark, pattern in self.patterns:
            text = pattern.sub(mark, text)
        return value if text == str(value) else text
