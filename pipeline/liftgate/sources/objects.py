"""Log files in an object store."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from liftgate.design.project import Folder
from liftgate.logs.copies import Copies, copy_path, drafting
from liftgate.logs.files import fixed_part, object_matcher
from liftgate.logs.stores import Object, download, list_objects

DOWNLOADS_AT_ONCE = 8


def matching_objects(pattern: str) -> list[Object]:
    matches = object_matcher(pattern)
    return [found for found in list_objects(fixed_part(pattern)) if matches(found.url)]


def ending_of(url: str) -> str:
    """It tells a file's format."""
    return re.sub(r"[^\w.]", "", "".join(PurePosixPath(url).suffixes[-2:]))[-30:]


def copy_objects(folder: Folder, objects: Iterable[Object]) -> Copies:
    """Downloads only those that are new or have changed."""
    copies = {found.url: copy_path(folder, found.url, found, ending_of(found.url)) for found in objects}

    def fetch(url: str, path: Path) -> None:
        with drafting(path) as draft:
            download(url, draft)

    missing = {url: path for url, path in copies.items() if not path.exists()}
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        list(pool.map(fetch, missing, missing.values()))
    return copies
