"""One id in several spellings. A UUID may be in capitals, without hyphens, in braces or a URN, and 42 may be 42.0."""

import re
from uuid import UUID

from liftgate.logs.values import as_id

_HYPHENATED = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
UUID_PATTERN = rf"(?i)[0-9a-f]{{32}}|(urn:uuid:)?{_HYPHENATED}|\{{{_HYPHENATED}\}}"


def as_uuid(id_: str) -> UUID | None:
    return UUID(id_.lower()) if re.fullmatch(UUID_PATTERN, id_) else None


def spellings(id_: str) -> list[str]:
    """The usual ones, for finding an id that was hashed as it was spelled."""
    if not (uuid := as_uuid(id_)):
        return [spelled for spelled in (id_, f"{id_}.0") if as_id(spelled) == id_]
    forms = (str(uuid), uuid.hex, f"{{{uuid}}}", uuid.urn)
    return list(dict.fromkeys([id_, *forms, *(form.upper() for form in forms)]))
