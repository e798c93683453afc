"""The variables and fields that must reach no log."""

import re
from collections.abc import Mapping

SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)S?(_|$)", re.IGNORECASE)
CREDENTIAL = re.compile(r"authorization|cookie|passw(or)?d|secret|credential|(api|access|private).?key|token$", re.I)
"""Matches the name of a field that holds one."""
SHORT_SECRET_NAME = re.compile("(^|_)(PASS|PASSWD|PASSPHRASE|PW|AUTH)(_|$)|_PWD(_|$)", re.IGNORECASE)
"""A shadow redacts these too. They are apart because SECRET_NAME also decides which variant files load."""
SHORTEST_SECRET = 8


def secret_values(variables: Mapping[str, str], *also_named: str) -> list[str]:
    values = {value for name, value in variables.items() if SECRET_NAME.search(name) or name in also_named}
    return sorted((value for value in values if len(value) >= SHORTEST_SECRET), key=len, reverse=True)


def is_distinct_id(user_id: str) -> bool:
    """Whether it can be looked for in free text. A number or a short word also stands for other things."""
    return len(user_id) >= 5 and not user_id.isdecimal()
