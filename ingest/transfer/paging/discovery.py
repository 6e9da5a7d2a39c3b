"""Finding the parameter that turns the pages of an API whose replies link to none."""

import re
from collections.abc import Callable

from ingest.transfer.paging.page import ApiPage

# The sizes that APIs give their pages unless they are told otherwise.
USUAL_SIZES = frozenset((10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000))

_OFFSETS = ("offset", "$offset", "skip", "$skip", "start", "resultOffset", "startAt", "startIndex")
_PAGES = ("page", "pagina", "numeroPagina", "pageNumber")


def paged_address(first: ApiPage, probe: Callable[[str], ApiPage | None]) -> str | None:
    """The address with `{offset}` or `{page}` in it, if one of them brings further rows.

    `probe` gives None for an address that the API refuses.
    """
    count = len(first.rows)
    trials = [(name, count, "{offset}") for name in _OFFSETS]
    # Page 1 is the second where they count from 0.
    trials += [(name, number, "{page}") for number in (1, 2) for name in _PAGES]
    every = first.url
    for name, number, _ in trials:
        every = _with(every, name, number) or every
    if (reply := probe(every)) and reply.is_like(first):
        return None  # It heeds none of them, as with a static file.
    for name, number, field in trials:
        reply = probe(url) if (url := _with(first.url, name, number)) else None
        if reply and reply.rows and not reply.is_like(first):
            # A reply that is new each time, such as a random sample, shows nothing of pages.
            again = probe(first.url)
            return None if again and not again.is_like(first) else _with(first.url, name, field)
    return None


def _with(url: str, name: str, value: object) -> str | None:
    """None if the user has set that parameter to something other than the start."""
    address, _, query = url.partition("?")
    pairs = [pair for pair in query.split("&") if pair]
    own = [pair for pair in pairs if pair.replace("%24", "$").startswith(f"{name}=")]
    if not all(re.fullmatch("[^=]*=[01]", pair) for pair in own):
        return None
    return f"{address}?{'&'.join([*(p for p in pairs if p not in own), f'{name}={value}'])}"
