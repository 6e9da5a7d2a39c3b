"""One reply of an API: its rows, and what it says of the others."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urljoin

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import Reply
from ingest.core.text import readable
from ingest.formats.errors import UnreadableError
from ingest.formats.json.envelope import (
    LINK_LISTS,
    Member,
    Paging,
    is_pair,
    main_array,
    members,
    paging_of,
    sign_of_failure,
)
from ingest.formats.json.stream import JsonStream
from ingest.transfer.http.link_header import links_in

Row = dict[str, Any]

_ERROR_KEYS = ("error", "errors", "erro", "erros")
_OUTCOME_KEYS = ("success", "ok", "sucesso")
_ID = re.compile("[_@]?id|uuid|objectid|fullurl", re.IGNORECASE)


class ApiPage(NamedTuple):
    """`text` is the array of rows as it was written, and `path` its place in the reply.

    `fields` are the reply's other values, by their dotted paths, and any cursor in its headers.
    Numbers are strings. `overlap` counts the reply's first rows that were left out as known.
    """

    url: str
    path: tuple[str, ...]
    text: bytes
    rows: list[Row]
    paging: Paging
    fields: dict[str, Any]
    overlap: int = 0

    @property
    def length(self) -> int:
        """How many rows the reply had."""
        return self.overlap + len(self.rows)

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.text).digest()

    def without_first_row(self) -> "ApiPage":
        text = self.text.decode()
        _, end = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        rest = f"[{text[end:].partition(',')[2]}"
        return self._replace(text=rest.encode(), rows=self.rows[1:], overlap=1)

    def is_like(self, other: "ApiPage") -> bool:
        """Whether it starts with the other's rows, but for edits and fields that always change."""
        return are_alike(self.rows[: len(other.rows)], other.rows)


def are_alike(these: Sequence[Row], those: Sequence[Row]) -> bool:
    if len(these) != len(those):
        return False
    pairs = list(zip(these, those, strict=True))
    if 2 * sum(this == that for this, that in pairs) > len(pairs) or not pairs:
        return True
    name = key_field(those)
    return name is not None and is_id(name) and all(a.get(name) == b.get(name) for a, b in pairs)


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def key_field(rows: Sequence[Row]) -> str | None:
    """A field that tells these rows apart: their id, if they have one."""
    names = sorted(rows[0] if rows else (), key=is_id, reverse=True)
    return next((n for n in names if len({repr(row.get(n)) for row in rows}) == len(rows)), None)


def read_page(url: str, reply: Reply, path: tuple[str, ...] | None) -> ApiPage:
    """`path` is that of the pages before. A TransientError means that another try may be sound."""
    text = readable(reply.body.removeprefix(b"\xef\xbb\xbf")).strip()
    if reply.status == 204:
        text, path = "[]", None
    try:
        array, others = _find_rows(text, path)
        text = text[array.position : array.position + array.size] or "[]"
        rows = json.loads(text, strict=False, parse_int=str, parse_float=str)
    except (UnreadableError, ValueError, RecursionError):
        raise TransientError("the reply is not whole and valid JSON.") from None
    if not all(isinstance(row, dict) for row in rows):
        raise PermanentError("its rows are not JSON objects, so their columns have no names.")
    fields = {
        name.removeprefix("x-"): text for name, text in reply.headers.items() if "cursor" in name
    } | {
        ".".join(one.path): one.value.decode() if isinstance(one.value, bytes) else one.value
        for one in others
    }
    paging = _with_headers(paging_of(array, others), reply)
    return ApiPage(url, array.path, text.encode(), rows, paging, fields)


def _find_rows(text: str, path: tuple[str, ...] | None) -> tuple[Member, list[Member]]:
    if not (text.startswith("{") or is_pair(JsonStream(iter([text])))):
        if not text.startswith("["):
            raise ValueError
        return Member((), 0, size=len(text)), []
    stream = JsonStream(iter([text]))
    found = list({member.position: member for member in members(stream)}.values())
    if stream.peek():
        raise ValueError
    if any(map(_reports_error, found)):
        raise TransientError("the reply reports an error.")
    if sign := sign_of_failure(found):
        raise TransientError(f"the reply is incomplete: {sign}.")
    lists = [one for one in found if isinstance(one.value, list) and path in (None, one.path)]
    lists = [one for one in lists if one.path[-1].lower() not in (*_ERROR_KEYS, *LINK_LISTS)]
    array = main_array(lists) or next((one for one in lists if not one.length), None)
    if array is None:
        raise TransientError("the reply holds no list of rows.")
    return array, [member for member in found if member is not array]


def _reports_error(member: Member) -> bool:
    key = member.path[0].lower()
    if key in _OUTCOME_KEYS:
        return member.value is False
    return key in _ERROR_KEYS and member.value not in (None, False, "", [], b"0")


def _with_headers(paging: Paging, reply: Reply) -> Paging:
    headers, totals = reply.headers, dict(paging.totals)
    in_range = headers.get("content-range", "").rpartition("/")[2]
    for name, text in {
        "X-Total-Count": headers.get("x-total-count") or headers.get("x-total", ""),
        "Content-Range": "" if headers.get("content-range", "").startswith("bytes") else in_range,
    }.items():
        if re.fullmatch("[0-9]{1,18}", text):
            totals[name] = int(text)
    in_header = links_in(headers.get("link", "")).get("next")
    link = in_header or paging.next_link
    return paging._replace(
        totals=totals,
        next_link=link and _resolved(link, reply.url),
        is_paged=paging.is_paged or bool(in_header or totals),
    )


def _resolved(link: str, base: str) -> str:
    """An app behind a proxy often names its own host with http, where a key must not go."""
    try:
        url = urljoin(base, link)
    except ValueError:
        raise PermanentError("its link to the next page is not a valid address.") from None
    is_same_host = url.split("/")[2:3] == base.split("/")[2:3]
    return re.sub("^http:", "https:", url) if is_same_host and base.startswith("https:") else url
