"""Recognising, by its name, a file that is still being written."""

import re
from collections.abc import Container

from ingest.core.model import Entry

_TEMPORARY_ENDING = re.compile(
    r"(\.(filepart|part|tmp|temp|crdownload|download|opdownload|uploading|upload|inprogress"
    r"|incomplete|aria2|swp|!ut|!qb|_copying_)|(\.[0-9a-f]{8})?\.partial|~)$",
    re.IGNORECASE,
)
_OFFICE_LOCK = "~$"


def final_name(name: str) -> str:
    """The name that the file will have when it is complete."""
    return _TEMPORARY_ENDING.sub("", name)


def is_temporary(name: str) -> bool:
    return name.startswith(_OFFICE_LOCK) or final_name(name) != name


def is_placeholder(entry: Entry, urls: Container[str]) -> bool:
    """Firefox keeps an empty file under the final name, and aria2 a partial one."""
    return f"{entry.url}.aria2" in urls or (entry.size == 0 and f"{entry.url}.part" in urls)
