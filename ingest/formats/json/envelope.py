"""The object that an API wraps its records in: where they are, and whether they are all there."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ingest.formats.json import paging_keys as keys
from ingest.formats.json.stream import JsonStream
from ingest.formats.limits import MAX_COLUMNS, check_width

_MAX_WRAPPING = 4
_USUAL_KEYS = (
    *("data", "dados", "records", "results", "rows", "items", "features", "value"),
    *("hits", "entry", "member", "hydra:member"),
)
LINK_LISTS = ("links", "link")
_NAME_LISTS = ("fields", "columns", "metadata")
_LINKS_KEPT = 20


class Member(NamedTuple):
    """A value within the envelope. Of an array, `value` has only the first few items."""

    path: tuple[str, ...]
    position: int
    value: Any = None
    length: int = 0
    size: int = 0

    @property
    def has_usual_key(self) -> bool:
        return self.path[-1].lower() in _USUAL_KEYS

    @property
    def holds_records(self) -> bool:
        if self.value == []:
            return self.has_usual_key
        return isinstance(self.value, list) and isinstance(self.value[0], tuple | list)


def is_pair(stream: JsonStream) -> bool:
    """Whether an object and an array come next in an array, as the World Bank's paging and rows.

    It writes null for no rows.
    """
    if stream.peek() != "[":
        return False
    places = stream.places()
    if next(places, None) is None or stream.peek() != "{":
        return False
    first = stream.value()
    if next(places, None) is None:
        return False
    return stream.peek() == "[" or (stream.peek() == "n" and "per_page" in dict(first))


def members(stream: JsonStream, path: tuple[str, ...] = ()) -> Iterator[Member]:
    """Yields each one before reading it, so that the caller may, and else again after.

    Next in the stream is an object, or what `is_pair` accepts.
    """
    is_in_pair = stream.peek() == "["
    pair = ("rows" if at else "paging" for at in stream.places())
    for key in pair if is_in_pair else stream.keys():
        opening, place, position = stream.peek(), (*path, key), stream.position
        if opening == "{" and len(place) < _MAX_WRAPPING:
            yield from members(stream, place)
            continue
        yield Member(place, position)
        if stream.position == position and opening != "[":
            value = stream.value()
            value = [] if is_in_pair and value is None else value
            yield Member(place, position, None if opening == "{" else value)
        elif stream.position == position:
            places = stream.places()
            kept = _LINKS_KEPT if _letters(key) in LINK_LISTS else 1
            first = islice(places, MAX_COLUMNS + 1 if key in _NAME_LISTS else kept)
            start = [stream.value() for _ in first]
            length = len(start) + sum(stream.skip() for _ in places)
            yield Member(place, position, start, length, stream.position - position)


def main_array(found: Iterable[Member]) -> Member | None:
    def rank(array: Member) -> tuple[bool, bool, bool, int]:
        key = array.path[-1].lower()
        is_content = key not in (*LINK_LISTS, *_NAME_LISTS)
        return is_content, array.length > 0, array.has_usual_key, array.size

    return max((member for member in found if member.holds_records), key=rank, default=None)


def listed_names(array: Member, others: Iterable[Member]) -> list[str] | None:
    """Column names given beside the rows, alone or as CKAN's {"id": name}."""
    for member in others:
        is_beside = member.path[:-1] == array.path[:-1] and member.path[-1] in _NAME_LISTS
        is_beside |= member.path == ("meta", "view", "columns")  # Socrata's.
        if is_beside and isinstance(member.value, list):
            fields = [dict(one) if isinstance(one, tuple) else {"id": one} for one in member.value]
            names = [field.get("name", field.get("colName", field.get("id"))) for field in fields]
            if {*map(type, names)} == {str}:
                check_width(len(names))
                return list(map(str, names))
    return None


def sign_of_failure(found: Iterable[Member]) -> str | None:
    """What shows that a search gave up on some of its rows, if anything does."""
    for member in found:
        names = _letters(member.path[-1]), _letters("".join(member.path[-2:]))
        if any(map(keys.GAVE_UP.fullmatch, names)) and (
            member.value is True or _integer(member.value)
        ):
            return f"{'.'.join(member.path)!r} shows that rows were left out"
    return None


def sign_of_more(array: Member, others: Sequence[Member], records: Iterator[Any]) -> str | None:
    """What shows that the array is one page of more, if anything does.

    `records` are the array's. They are read only to tell a count of rows from a sum of values.
    """
    about = [(_key(member), member) for member in others if _describes(member, array)]
    numbers = [(key, one, n) for key, one in about if (n := _integer(one.value)) is not None]
    counts = [
        (one, n)
        for key, one, n in numbers
        if keys.TOTAL.fullmatch(key) or keys.COUNT.fullmatch(key)
    ]
    if above := [(member, number) for member, number in counts if number > array.length]:
        sums = _sums(records)
        for member, number in above:
            if not (_key(member) in ("total", "count") and number in sums):
                return f"{'.'.join(member.path)!r} says {number:,}"
    if sign := sign_of_failure(others):
        return sign
    paging = paging_of(array, others)
    if paging.flags_more or (paging.more_than and paging.more_than >= array.length):
        return "it says that there are more"
    # CKAN names a next page even after the last. A plain "count" may be that of this page alone.
    if any(keys.TOTAL.fullmatch(key) and number == array.length for key, _, number in numbers):
        return None
    for key, member in about:
        has_pages = keys.PAGES.fullmatch(key) and (_integer(member.value) or 0) > 1
        if has_pages or _names_next_page(key, member.value):
            return f"{'.'.join(member.path)!r} points to more"
    return "that is just the size of its pages" if paging.is_full else None


class Paging(NamedTuple):
    """What an envelope says of its other pages. `totals` may also count this page alone.

    `more_than` is where a search stopped counting. `flags_more` is a plain "true", which, unlike a
    link or a cursor, is not given as a matter of course. A page `is_full` if it has the rows of its
    stated size, and says nothing else.
    """

    totals: dict[str, int]
    pages: int = 0
    next_link: str | None = None
    has_more: bool = False
    is_paged: bool = False
    more_than: int = 0
    flags_more: bool = False
    is_full: bool = False


def paging_of(array: Member, others: Iterable[Member]) -> Paging:
    about = [(_key(member), member) for member in others if _describes(member, array)]
    numbers = [(key, one, n) for key, one in about if (n := _integer(one.value)) is not None]
    totals = {
        ".".join(member.path): number
        for key, member, number in numbers
        if keys.TOTAL.fullmatch(key) or keys.COUNT.fullmatch(key)
    }
    is_open = any(key == "total" and member.value == "gte" for key, member in about)
    more_than = max(totals.values(), default=0) if is_open else 0
    pages = max((number for key, _, number in numbers if keys.PAGES.fullmatch(key)), default=0)
    nexts = [member.value for key, member in about if keys.NEXT.fullmatch(key)]
    flags = [
        flag for key, member in about if (flag := _flag_of_more(key, member.value)) is not None
    ]
    sizes = [number for key, _, number in numbers if keys.PAGE_SIZE.fullmatch(key)]
    listed = [member.value for key, member in about if key in LINK_LISTS and member.length]
    targets = [*nexts, *map(_next_among, listed)]
    links = [one for one in targets if isinstance(one, str) and re.match(r"https?://|/|.*\?", one)]
    return Paging(
        {} if is_open else totals,
        pages,
        next_link=links[0] if links else None,
        has_more=any(_names_next_page(key, member.value) for key, member in about),
        is_paged=bool(totals or pages or nexts or listed or flags),
        more_than=more_than,
        flags_more=any(flags),
        is_full=array.length in sizes
        and array.length > 0
        and not (totals or pages or nexts or flags),
    )


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower().removeprefix("hydra:"))


def _key(member: Member) -> str:
    """That of "next": {"href": ...} is "next", and that of "total": {"value": ...} is "total"."""
    *above, last = map(_letters, member.path)
    wrappings = ("next", "href"), ("total", "value"), ("total", "relation")
    is_wrapped = above and (above[-1], last) in wrappings
    return above[-1] if is_wrapped else last


def _describes(member: Member, array: Member) -> bool:
    """Whether it is beside or above the array, or else in a block about paging that is."""
    key = _key(member)
    if key == "exceededtransferlimit":  # ArcGIS puts it among a GeoJSON's `properties`.
        return True
    if key in ("pages", "paginas") and len(member.path) == 1 and not array.has_usual_key:
        return False  # It may be those of a book.
    place = member.path[: -1 if key == _letters(member.path[-1]) else -2]
    while place != array.path[: len(place)] and keys.BLOCK.fullmatch(_letters(place[-1])):
        place = place[:-1]
    return place == array.path[: len(place)]


def _integer(value: Any) -> int | None:
    is_digits = isinstance(value, bytes | str) and value.isascii() and value.isdigit()
    return int(value) if is_digits and len(value) < 19 else None


def _sums(records: Iterator[Any]) -> set[int]:
    """What each field of whole numbers adds up to, but for those that number the rows."""
    sums: Counter[str] = Counter()
    for record in records:
        for key, value in record if isinstance(record, tuple) else ():
            sums[key] += _integer(value) or 0
        check_width(len(sums))
    return {total for key, total in sums.items() if _letters(key) not in ("id", "index")}


def _next_among(listed: list[Any]) -> Any:
    """FHIR writes `relation` and `url` for `rel` and `href`."""
    for link in (dict(link) for link in listed if isinstance(link, tuple)):
        if "next" in (link.get("rel"), link.get("relation")):
            return link.get("href") or link.get("url")
    return None


def _names_next_page(key: str, value: Any) -> bool:
    if key in LINK_LISTS and isinstance(value, list):
        return bool(_next_among(value))
    if key == "offset":  # Airtable's is a cursor.
        return isinstance(value, str) and value[:1].isalpha()
    if (flag := _flag_of_more(key, value)) is not None:
        return flag
    return bool(keys.NEXT.fullmatch(key) and value and value not in (b"0", b"-1"))


def _flag_of_more(key: str, value: Any) -> bool | None:
    """None if the member is no such flag."""
    if not isinstance(value, bool):
        return None
    if keys.LAST.fullmatch(key):
        return not value
    return value if keys.NEXT.fullmatch(key) or keys.MORE.fullmatch(key) else None
