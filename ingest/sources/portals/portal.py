"""What the portals share: reading their JSON and keeping their tokens."""

import hashlib
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin

from pydantic import SecretStr

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.interfaces import Reply
from ingest.core.urls import without_signature
from ingest.sources.portals.resources import Resource

Json = dict[str, Any]

RESOURCE_FILTERS = ("resource", "format")


def token_header(header: str, token: SecretStr | None, variable: str) -> dict[str, str]:
    value = token.get_secret_value().strip() if token else ""
    if not (value.isascii() and value.isprintable()):
        # An HTTP library would refuse it too, but with the value in its message.
        raise UsageError(f"{variable} holds a character that no token has. Paste it again.")
    return {header: value} if value else {}


def json_object(reply: Reply) -> Json | None:
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def text_of(value: object) -> str:
    """A field as text. Some portals give one text per language; the first that is set is used."""
    if isinstance(value, dict):
        return next(filter(None, (text_of(value[key]) for key in sorted(value))), "")
    text = str(value).strip() if isinstance(value, str | int) else ""
    return text.encode(errors="replace").decode()


def size_of(value: object) -> int | None:
    """Portals write 0, nothing or prose when they do not know."""
    text = text_of(value)
    return (int(text) or None) if text.isdecimal() and len(text) < 19 else None


def objects_in(document: Json, key: str, uri: str) -> list[Json]:
    """A list that must be there: taking its absence for "no files" would hide a broken portal."""
    items = document.get(key)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise TransientError(f"{uri}: the portal's reply has no list of {key!r}.")
    return items


def required_text(document: Json, key: str, uri: str) -> str:
    text = text_of(document.get(key))
    if not text:
        raise PermanentError(f"{uri}: the portal lists an item with no {key!r}.")
    return text


def ckan_resources(
    package: Json,
    page: str,
    takes_token: Callable[[Json, str], bool] = lambda *_: False,
    row_count_url: Callable[[Json, str], str | None] = lambda *_: None,
) -> list[Resource]:
    resources = []
    for item in objects_in(package, "resources", page):
        if item.get("state") != "deleted":
            url = text_of(item.get("url"))
            url = urljoin(page, url) if url.startswith("/") and "[" not in url else url
            resources.append(
                Resource(
                    id=resource_id(item, url),
                    name=text_of(item.get("name")),
                    format=text_of(item.get("format")) or text_of(item.get("mimetype")),
                    url=url,
                    size=size_of(item.get("size")),
                    hash=text_of(item.get("hash")) or None,
                    takes_token=takes_token(item, url),
                    row_count_url=row_count_url(item, url),
                )
            )
    return resources


def resource_id(item: Json, url: str) -> str:
    """A resource with no id is known by its link, rather than stop the others."""
    link = without_signature(url).encode()
    return text_of(item.get("id")).replace("/", "_") or hashlib.sha256(link).hexdigest()


def read_pages(
    read_page: Callable[[int, int], tuple[int | None, list[Json]]], uri: str
) -> list[Json]:
    """Every result of a search, checked against the portal's own count.

    `read_page` takes the numbers of pages and of results read so far.
    """
    count, results = read_page(0, 0)
    if count is None:
        raise TransientError(f"{uri}: the portal's search gave no count of its results.")
    found = {required_text(each, "name", uri): each for each in results}
    pages = 1
    while len(found) < count:
        before = len(found)
        count_now, results = read_page(pages, before)
        found.update({required_text(each, "name", uri): each for each in results})
        if count_now != count or not results or len(found) != before + len(results):
            raise TransientError(
                f"{uri}: the search's pages do not add up to its {count:,} datasets."
                " The portal may have changed while it was read."
            )
        pages += 1
    return list(found.values())


def count_of(value: object) -> int | None:
    return 0 if text_of(value) == "0" else size_of(value)
