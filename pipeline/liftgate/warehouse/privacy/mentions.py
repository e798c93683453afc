"""A user's id inside other text, where JSON may have escaped it."""

import json
import re
from contextlib import suppress

FORGOTTEN = "[forgotten]"
JSON_STRING = r'"(?:[^"\\]|\\.)*+"'


class Mentions:
    def __init__(self, user_id: str) -> None:
        spelled = "".join(map(_spellings, user_id))
        self.pattern = rf"{spelled}($|[^\pL\pN_])"
        """For DuckDB and Arrow. It matches at least every text that `blot` changes."""
        self._plain, self._spelled = user_id, re.compile(spelled)

    def may_be_in(self, text: str) -> bool:
        """Quick on a whole file, and blind to escapes."""
        return self._plain in text and bool(re.search(rf"{re.escape(self._plain)}(?!\w)", text))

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
        return self._spelled.sub(lambda found: FORGOTTEN if _stands_alone(found) else found[0], text)

    def _blot_string(self, found: re.Match[str]) -> str:
        new = self.blot(old := json.loads(found[0]))
        return found[0] if new == old else json.dumps(new, ensure_ascii=found[0].isascii())


def _spellings(character: str) -> str:
    """JSON inside JSON doubles the backslashes."""
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escaped = "".join(rf"\\+u(?i:{unit})" for unit in units)
    plain = {"/": r"\\*/", '"': r'\\*"', "\\": r"\\+"}.get(character, re.escape(character))
    return f"(?:{escaped}|{plain})"


def _stands_alone(found: re.Match[str]) -> bool:
    before = _unescaped(found.string[max(0, found.start() - 6) : found.start()])[-1:]
    after = _unescaped(found.string[found.end() : found.end() + 6])[:1]
    return not re.search(r"\w", before + after)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|[bfnrt])", lambda found: chr(int(found[1] or "20", 16)), text)
