"""What every source is, and what their spellings share."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol
from urllib.parse import parse_qsl

from ingest.errors import PermanentError, UsageError
from ingest.interfaces import OriginClient
from ingest.model import Unit, UnitState
from ingest.settings import Settings


class NothingListedError(PermanentError):
    """The origin answered in full, and has nothing that the source names."""


class Source(Protocol):
    """Lists an origin. It never downloads, sleeps or retries."""

    @property
    def spelling(self) -> str:
        """The normal form, which means the same on any worker."""

    @property
    def is_local(self) -> bool:
        """Whether it reads the worker's own disk."""

    def units(self, browser: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        """What the origin offers now, newest first. `restricted` marks a job from the API."""

    def datasets(self) -> Collection[str]:
        """Datasets that may hold its units, beyond those that `units` names. Ask after `units`."""

    def covers(self, standing: UnitState) -> bool:
        """Whether `units` would have listed this one, had the origin had it. Ask after `units`."""


def fold(text: str) -> str:
    """The text without case or accents, for comparing."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to add to an error, or nothing when no choice is close."""
    by_folded = {fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(fold(word), by_folded, n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(by_folded[match] for match in close)}?" if close else ""


def read_filters(query: str, known: Collection[str], spelling: str) -> dict[str, list[str]]:
    """Read `a=1&b=2`. A misspelt filter is refused, since ignoring it would fetch everything."""
    filters: dict[str, list[str]] = {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        if key not in known:
            raise UsageError(
                f"{spelling}: unknown filter {key!r}.{suggest(key, known)}"
                f" The filters are {', '.join(known)}."
            )
        if not value.strip():
            raise UsageError(f"{spelling}: {key} has no value. Give one, or leave {key} out.")
        filters.setdefault(key, []).append(value.strip())
    return filters
