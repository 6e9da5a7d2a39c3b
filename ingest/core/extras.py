"""The command that adds an extra to this very installation. Ingest is on no package index."""

import re
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from ingest.core.errors import UsageError


def missing_extra(purpose: str, extra: str) -> UsageError:
    """It names the extra's own packages, so it works however Ingest was installed."""
    lines = (line.partition(";") for line in requires("ingest") or ())
    needed = [
        name.strip() for name, _, when in lines if re.search(rf"extra == .{extra}['\"]", when)
    ]
    words = [sys.executable, *needed]
    python, *packages = (f'"{word}"' if re.search(r"[^\w./\\:-]", word) else word for word in words)
    command = (
        f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    )
    return UsageError(
        f"{purpose} needs the extra `{extra}`. Install it with: {command} {' '.join(packages)}"
    )
