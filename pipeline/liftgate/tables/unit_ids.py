"""A finding may name a unit. What is kept or sent elsewhere must not, because `forget` cannot reach it."""

import json
import re

NAMING = r' Its id is "(?:[^"\\]|\\.)*"\.'


def naming(unit_id: str) -> str:
    return f" Its id is {json.dumps(unit_id[:100], ensure_ascii=False)}."


def without_unit_ids(text: str) -> str:
    return re.sub(NAMING, "", text)
