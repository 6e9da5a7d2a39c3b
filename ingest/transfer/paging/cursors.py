"""APIs that name their next page with a cursor, which the request must carry in a parameter."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from ingest.transfer.paging.page import ApiPage

PLACEHOLDER = re.compile(r"(?<=[?&])([^=&]+)=\{cursor(?::([\w.$@-]+))?\}")

# These are matched with a field's path in lower case, with its letters and dots alone.
_NEXT = re.compile(
    r"(.*\.)?(next|proxim[ao]|end)\.?(page|pagina|continuation)?(cursor|token|marker|key)(mark)?"
    r"|(.*\.)?(continuation(token)?|[a-z]+continue|scrollid|(cursors?|paging|pagination|next)\.(next|after))"
)
# These may also be the cursor of the page itself, or something else.
_MAY_BE_NEXT = re.compile(r"(.*\.)?(cursor|pagetoken|offset|after|bookmark|next(page)?|proxim[ao])")
_HAS_MORE = re.compile(r"(.*\.)?has(more|next)(page)?")
_USUAL_PARAMETERS = ("cursor", "pageToken", "page_token", "after", "pagination_token", "token")


class PageCursor(NamedTuple):
    """`field` is a dotted path in the reply, or else a field of its last row."""

    url: str
    parameter: str
    field: str

    def value_in(self, page: ApiPage) -> str | None:
        """None at the end."""
        if any(
            flag is False and _HAS_MORE.fullmatch(_plain(at)) for at, flag in page.fields.items()
        ):
            return None
        fields = {**(page.rows[-1] if page.rows else {}), **page.fields}
        value = fields.get(self.field)
        if page.fields.get(self.field) in ("0", "-1"):  # As numbered cursors end.
            return None
        return value if value and isinstance(value, str) else None

    def is_known_to(self, page: ApiPage) -> bool:
        """Whether the page has its field, or otherwise says if there is more."""
        names = [*page.fields, *(page.rows[-1] if page.rows else ())]
        is_named = self.field in names or bool(_NEXT.fullmatch(_plain(self.field)))
        return is_named or any(
            value in (None, "", False) and (_NEXT.fullmatch(at) or _HAS_MORE.fullmatch(at))
            for at, value in zip(map(_plain, page.fields), page.fields.values(), strict=True)
        )

    def address(self, value: str) -> str:
        address, _, query = self.url.partition("?")
        others = [pair for pair in query.split("&") if pair.partition("=")[0] != self.parameter]
        pairs = filter(None, [*others, f"{self.parameter}={quote(value, safe='')}"])
        return f"{address}?{'&'.join(pairs)}"


def first_address(url: str) -> str:
    """The first page is asked for with no cursor."""
    return re.sub(f"{PLACEHOLDER.pattern}&?", "", url).rstrip("?&")


def named_cursor(url: str, first: ApiPage) -> PageCursor | None:
    """The one that the address has a place for."""
    if not (place := PLACEHOLDER.search(url)):
        return None
    parameter, field = place.groups()
    own = (at for at in first.fields if _plain(at).rpartition(".")[2] == _plain(parameter))
    return PageCursor(first.url, parameter, field or cursor_field(first) or next(own, ""))


def cursor_field(page: ApiPage) -> str | None:
    """The field that seems to hold a cursor. A link is none, and neither is a page's number."""
    texts = {at: text for at, text in page.fields.items() if text and isinstance(text, str)}
    found = [at for at in texts if _NEXT.fullmatch(_plain(at))] + [
        at for at in texts if _MAY_BE_NEXT.fullmatch(_plain(at)) and not texts[at].isdecimal()
    ]
    return next((at for at in found if not re.match(r"https?://|.*\?", texts[at])), None)


def find_cursor(
    first: ApiPage, field: str, probe: Callable[[str], ApiPage | None]
) -> tuple[PageCursor, ApiPage | None] | None:
    """The parameter that the API heeds, with the second page: a cursor may be good only once."""
    own = list(_names_like(field))
    for parameter in dict.fromkeys([*own, *_USUAL_PARAMETERS]):
        cursor = PageCursor(first.url, parameter, field)
        if not (value := cursor.value_in(first)):
            return cursor, None
        second = probe(cursor.address(value))
        # Under a name that means something else, the cursor may be a filter that no row passes.
        if second and not second.is_like(first) and (second.rows or parameter in own):
            return cursor, second
    return None


def _names_like(field: str) -> Iterator[str]:
    """`nextPageToken` goes in `pageToken`, or in a parameter of its own name."""
    name = field.rpartition(".")[2].lstrip("_")
    if short := re.sub("(?i)^(next|end|proxim[ao])[_-]?", "", name):
        yield short[0].lower() + short[1:]
    yield name


def _plain(path: str) -> str:
    return re.sub("[^a-z.]", "", path.lower())
