"""A user's id inside other text, where JSON or a URL may have escaped it."""

import json
import re
from contextlib import suppress
from urllib.parse import unquote

from liftgate.logs.ids import as_uuid

FORGOTTEN = "[forgotten]"
JSON_STRING = r'"(?:[^"\\]|\\.)*+"'


class Mentions:
    def __init__(self, user_id: str) -> None:
        self._is_address = "@" in user_id[1:]
        # Other ids that differ in case may be other users'.
        case = "(?i:{})" if self._is_address else "{}"
        spelled = case.format("".join(map(_spellings, user_id)))
        if uuid := as_uuid(user_id):
            user_id = str(uuid)
            spelled = f"(?i:{user_id.replace('-', _spellings('-') + '?')})"
        self.pattern = rf"{spelled}($|[^\pL\pN_])"
        """For DuckDB and Arrow. It matches at least every text that `blot` changes."""
        self._spelled = re.compile(spelled)
        self._needle = max(re.findall("[a-z0-9]+", user_id.lower()), key=len, default="")

    def may_be_in(self, text: str) -> bool:
        """Quick on a whole file, and blind to escaped ASCII letters and digits."""
        return self._needle in text.lower() and any(map(self._stands_alone, self._spelled.finditer(text)))

    def are_in(self, text: str) -> bool:
        return self.blot(text) != text

    def blot(self, text: str) -> str:
        """JSON stays JSON, and keeps its layout and numbers."""
        if not self._spelled.search(text):
            return text
        if text.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                json.loads(text)
                return re.sub(JSON_STRING, self._blot_string, text)
        return self._spelled.sub(lambda found: FORGOTTEN if self._stands_alone(found) else found[0], text)

    def _stands_alone(self, found: re.Match[str]) -> bool:
        before = _unescaped(found.string[max(0, found.start() - 24) : found.start()])
        after = _unescaped(found.string[found.end() : found.end() + 24])
        if self._is_address:
            # Punctuation that joins it to a word makes it a part of another address.
            return not (re.search(r"\w(?:\.|[+'\u2019-]*)\Z", before) or re.match(r"(?:\.|-*)\w", after))
        return not re.search(r"\w", before[-1:] + after[:1])

    def _blot_string(self, found: re.Match[str]) -> str:
        new = self.blot(old := json.loads(found[0]))
        return found[0] if new == old else json.dumps(new, ensure_ascii=found[0].isascii())


def _spellings(character: str) -> str:
    """JSON inside JSON doubles the backslashes."""
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escaped = "".join(rf"\\+u(?i:{unit})" for unit in units)
    plain = {"/": r"\\*/", '"': r'\\*"', "\\": r"\\+"}.get(character, re.escape(character))
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogatepass"))
    return f"(?:{escaped}|(?i:{in_url})|{plain})"


def _unescaped(text: str) -> str:
    text = unquote(text)
    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|[bfnrt])", lambda found: chr(int(found[1] or "20", 16)), text)
