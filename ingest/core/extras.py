"""The command that adds an extra to this very installation. Ingest is on no package index."""

import re
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from ingest.core.errors import UsageError
from ingest.core.text import shell_line, shell_word


def missing_extra(purpose: str, extra: str) -> UsageError:
    """It names the extra's own packages, so it works however Ingest was installed."""
    lines = (line.partition(";") for line in requires("ingest") or ())
    needed = [
        name.strip() for name, _, when in lines if re.search(rf"extra == .{extra}['\"]", when)
    ]
    python = shell_word(sys.executable)
    if not find_spec("pip"):
        command = f"uv pip install --python {python}"
    else:
        # PowerShell takes a line that begins with a quote for text, so the drive goes before it.
        command = re.sub(r"""^(["'])(\w:\\)""", r"\2\1", python) + " -m pip install"
    return UsageError(
        f"{purpose} needs the extra `{extra}`. Install it with: {command} {shell_line(needed)}"
    )
