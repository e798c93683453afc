"""What a candidate, and the shadow's logs, may see of a request."""

import os
import re
from collections.abc import Sequence
from typing import Any

from liftgate.design.secrets import CREDENTIAL, is_distinct_id, secret_values

PATTERNS = {
    "credential": r"(?i:bearer|basic) [\w.~+/=-]{12,}|\b(?:sk|pk|rk|ghp|xox[a-z])[-_][\w-]{10,}"
    r"|\bAKIA\w{16}|\bAIza[\w-]{30,}"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]*|(?i:password|passwd|api.?key|secret|token)\"?(?: is |\s*[:=]\s*)\S+",
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "card": r"\b\d(?:[ -]?\d){12,18}\b",
    "phone": r"\+\d[\d ()-]{7,16}\d|(?:\(\d{3}\)|\b\d{3})[ .-]\d{3}[ .-]\d{4}\b",
}


class Redactor:
    def __init__(self, further: Sequence[str], secret_names: Sequence[str]) -> None:
        secrets = [("credential", re.escape(secret)) for secret in secret_values(os.environ, *secret_names)]
        patterns = [*secrets, *PATTERNS.items(), *(("redacted", pattern) for pattern in further)]
        self.patterns = [(f"[{name}]", re.compile(pattern)) for name, pattern in patterns]

    def clean(self, value: Any, user_id: str | None) -> Any:
        """Of plain JSON data, at any depth."""
        if isinstance(value, dict):
            kept = {name: item for name, item in value.items() if not CREDENTIAL.search(name)}
            return {self.clean(name, user_id): self._field(name, item, user_id) for name, item in kept.items()}
        if isinstance(value, list):
            return [self.clean(item, user_id) for item in value]
        if value is None or isinstance(value, bool | float):
            return value
        text = str(value)
        if user_id and is_distinct_id(user_id):
            text = re.sub(rf"(?<!\w){re.escape(user_id)}(?!\w)", "[user]", text)
        for mark, pattern in self.patterns:
            text = pattern.sub(_if_card if mark == "[card]" else mark, text)
        return value if text == str(value) else text

    def _field(self, name: str, value: Any, user_id: str | None) -> Any:
        is_user = str(value) == user_id and re.search("user|customer|account", name, re.IGNORECASE)
        return "[user]" if is_user else self.clean(value, user_id)


def _if_card(found: re.Match[str]) -> str:
    """By Luhn's check, and no card starts with 0 or 1 as a time in milliseconds does."""
    digits = [int(digit) for digit in reversed(found[0]) if digit.isdecimal()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return "[card]" if total % 10 == 0 and digits[-1] > 1 else found[0]
