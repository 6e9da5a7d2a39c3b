"""Local paths and `file:` URLs, with drive letters and network shares where there are such."""

import os
import re
import sys
from pathlib import PurePath
from urllib.parse import quote, unquote, unquote_to_bytes

_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|conin\$|conout\$)(?=\.|$)")


def url_of(path: PurePath) -> str:
    """`file:///data/a.csv`, `file:///C:/data/a.csv`, or `file:////server/share/a.csv`."""
    # A share is kept in the path, since URLs of local files are compared without their host.
    return "file://" + quote(os.fsencode(path.as_posix())) if _is_share(path) else path.as_uri()


def local_path(url: str) -> str:
    """The path that a `file:` URL names. `?` and `#` are part of it."""
    path = re.sub(r"(?i)^file:(//(localhost)?(?=/))?", "", url)
    if sys.platform != "win32":
        return os.fsdecode(unquote_to_bytes(path.removeprefix("//")))
    # The URL may be from a lake that another system wrote, where a name is any bytes.
    path = unquote_to_bytes(path).decode(errors="replace")
    return re.sub(r"^/+(?=[A-Za-z]:)", "", path)


def as_typed(url: str) -> str:
    """A file's URL without escapes or, for a local file, its path with forward slashes."""
    return local_path(url) if url.startswith("file:") else unquote(url)


def not_a_device(name: str) -> str:
    """On Windows, `aux.csv` and `CON` name devices in every folder."""
    return f"{found[0]}_{name[found.end() :]}" if (found := _DEVICE.match(name)) else name


def _is_share(path: PurePath) -> bool:
    return path.drive.startswith("\\\\")
