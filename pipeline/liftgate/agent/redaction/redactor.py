"""What a candidate and the logs may see of a request or a turn. This runs in the privacy filter's own process."""

import base64
import faulthandler
import json
import pickle
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any

from liftgate.agent.redaction.patterns import CONTACTS, CREDENTIALS, CVV, Rule, without_cards
from liftgate.design.secrets import CREDENTIAL, is_distinct_id

Row = dict[str, Any]
# The keys of a field that is written as {"name": "password", "value": "..."}.
LABELS, VALUES = ("name", "key", "header", "field", "label"), ("value", "values", "val")


def _names_a_credential(name: object) -> bool:
    """A sentence that mentions a password is no name."""
    return isinstance(name, str) and bool(re.fullmatch(r"[\w.-]{1,64}", name) and CREDENTIAL.search(name))


def _plain_or_encoded(text: str) -> str:
    """A pattern for the text, in which a URL may have encoded any character but ASCII letters and digits."""

    def spellings(found: re.Match[str]) -> str:
        encoded = "".join(f"%{byte:02x}" for byte in found[0].encode(errors="surrogatepass"))
        return f"(?:(?i:{encoded})|{'[ +]' if found[0] == ' ' else re.escape(found[0])})"

    return re.sub("[^A-Za-z0-9]", spellings, text)


class Redactor:
    def __init__(self, further: Sequence[str], secrets: Sequence[str]) -> None:
        known = [Rule("[credential]", re.compile(_plain_or_encoded(secret))) for secret in secrets]
        asked_for = [Rule("[redacted]", re.compile(pattern), lambda _: True) for pattern in further]
        self.steps = [rule.apply for rule in (*known, *CREDENTIALS)]
        self.steps += [without_cards, *(rule.apply for rule in (*CONTACTS, *asked_for))]

    def clean(self, value: Any, user_id: str | None) -> Any:
        """Of plain JSON data, at any depth."""
        if isinstance(value, dict):
            if any(_names_a_credential(item) for name, item in value.items() if name.lower() in LABELS):
                value = {name: "[credential]" if name.lower() in VALUES else item for name, item in value.items()}
            kept = {name: item for name, item in value.items() if not CREDENTIAL.search(name)}
            return {self.clean(name, user_id): self._field(name, item, user_id) for name, item in kept.items()}
        if isinstance(value, list):
            if len(value) == 2 and _names_a_credential(value[0]):
                value = [value[0], "[credential]"]
            return [self.clean(item, user_id) for item in value]
        if isinstance(value, float) and value.is_integer() and without_cards(f"{value:.0f}") == "[card]":
            return "[card]"
        if value is None or isinstance(value, bool | float):
            return value
        text = str(value)
        if user_id and is_distinct_id(user_id):
            text = re.sub(rf"(?i)(?:(?<!\w)|(?<=%[0-9a-f]{{2}})){_plain_or_encoded(user_id)}(?!\w)", "[user]", text)
        for step in self.steps:
            text = step(text)
        return value if text == str(value) else text

    def clean_run(self, run: Row, user_id: str | None) -> Row:
        """A model call's only free text is its status, and a pattern for numbers would take its tokens."""
        cleaned: Row = self.clean(run | {"model_calls": []}, user_id)
        calls = [call | {"status": self.clean(call.get("status"), user_id)} for call in run["model_calls"]]
        return cleaned | {"model_calls": calls}

    def prepare(self, teed: list[Row], user_id: str | None) -> tuple[str, Any, Row]:
        """The candidate's job, the input to log, and production's run. Large JSON is written here, not in a service."""
        request, production = self.clean(teed[0], user_id), self.clean_run(teed[1], user_id)
        job = json.dumps({"request": request, "recorded": production["tool_calls"]})
        for call in production["tool_calls"]:
            call.pop("result", None)
        shown = next(iter(request.values())) if len(request) == 1 else request
        return job, json.dumps(shown) if isinstance(shown, dict | list) else shown, production

    def _field(self, name: str, value: Any, user_id: str | None) -> Any:
        if user_id and str(value) in (user_id, f"{user_id}.0") and re.search("(?i)user|customer|account", name):
            return "[user]"
        return "[card]" if re.fullmatch(f"(?i)(card.?)?({CVV})", name) else self.clean(value, user_id)


def main() -> None:
    # It ends when its input closes. A signal to all of a service's processes is no failure of the filter.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    redactor = Redactor(*json.loads(sys.stdin.readline()))
    for line in sys.stdin:
        method, snapshot, user_id, seconds = json.loads(line)
        # This watchdog needs no interpreter lock, so it ends a runaway pattern even if the service has gone.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            # Through JSON, which refuses bytes and sets: they may hold what the patterns cannot see.
            value = json.loads(json.dumps(pickle.loads(base64.b64decode(snapshot))))
            reply = json.dumps([None, getattr(redactor, method)(value, user_id)])
        except Exception as error:
            reply = json.dumps([type(error).__name__, None])
        faulthandler.cancel_dump_traceback_later()
        print(reply, flush=True)


if __name__ == "__main__":
    main()
