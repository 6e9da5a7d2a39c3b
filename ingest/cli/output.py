"""How every command prints: results on stdout, all else on stderr, origins' text as text."""

import io
import json
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ingest.core.text import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console(stderr: bool) -> "Console":
    """Loaded only for a terminal or a table, as rich is slow to import."""
    from rich.console import Console

    # Markup is off because names and errors from origins pass through here.
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)


def use_utf8() -> None:
    """Into a file or a pipe, Windows would write a code page that lacks most letters."""
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")


def say(line: str, style: str | None = None) -> None:
    _print(line, style, stderr=False)


def note(line: str, style: str | None = None) -> None:
    _print(line, style, stderr=True)


def warn(warning: str) -> None:
    note(f"warning: {warning}", style="yellow")


def _print(line: str, style: str | None, stderr: bool) -> None:
    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty():
        console(stderr).print(printable(line), style=style)
    else:
        print(printable(line), file=stream, flush=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        if isinstance(value, int) and not isinstance(value, bool):
            return Text(f"{value:,}", justify="right")
        return Text("" if value is None else printable(str(value)))

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(cell(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    # A pipe has no width to fold to, and its reader wants one line per row.
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)
