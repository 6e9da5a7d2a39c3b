"""Options that name a file on the caller's machine. Jobs and lakes hold the file's content."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingest.core.errors import UsageError
from ingest.formats.text.layout import load_layout


def with_file_contents(options: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """The options, with the file that `layout` names read. A relative name starts at `folder`."""
    if (name := options.get("layout")) is None:
        return dict(options)
    if not isinstance(name, str | os.PathLike):
        raise UsageError("layout takes the name of a file.")
    return {**options, "layout": load_layout(folder / Path(name).expanduser())}
