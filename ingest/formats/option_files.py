"""Options that name a file on the caller's machine. Jobs and lakes hold the file's content."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingest.errors import UsageError
from ingest.text import readable


def with_file_contents(options: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """The options, with the file that `layout` names read. A relative name starts at `folder`."""
    if (name := options.get("layout")) is None:
        return dict(options)
    if not isinstance(name, str | os.PathLike):
        raise UsageError("layout takes the name of a file.")
    path = folder / Path(name).expanduser()
    try:
        return {**options, "layout": readable(path.read_bytes())}
    except OSError as error:
        raise UsageError(f"Cannot read the layout {path}: {error.strerror}.") from None
