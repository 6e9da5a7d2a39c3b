"""What the portals share: reading their JSON, keeping their tokens, and being a source."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

from pydantic import SecretStr

from ingest.errors import PermanentError, TransientError, UsageError
from ingest.interfaces import OriginClient, Reply
from ingest.model import Unit, UnitState
from ingest.settings import Settings
from ingest.sources.base import NothingListedError
from ingest.sources.portals.resources import Package, Resource, Selection, units_of

Json = dict[str, Any]
ReadPackages = Callable[[OriginClient, Settings, bool], Iterable[Package]]

RESOURCE_FILTERS = ("resource", "format")


class PortalSource:
    is_local = False

    def __init__(self, spelling: str, read: ReadPackages, filters: Mapping[str, list[str]]) -> None:
        self.spelling = spelling
        self._read = read
        formats = ",".join(filters.get("format", ())).lower().replace(",", " ").split()
        self._selection = Selection(filters.get("resource", ()), formats)
        self._packages: dict[str, Package] = {}

    def units(self, browser: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        self._packages = {each.key: each for each in self._read(browser, settings, restricted)}
        found = False
        for package in self._packages.values():
            wanted = [each for each in package.resources if self._selection.wants(each)]
            found = found or bool(wanted)
            yield from units_of(package, wanted)
        if not found:
            names = [each.name for package in self._packages.values() for each in package.resources]
            examples = f" It has, for example: {', '.join(names[:5])}." if names else ""
            raise NothingListedError(f"{self.spelling}: the portal lists no such file.{examples}")

    def datasets(self) -> Collection[str]:
        return {package.dataset for package in self._packages.values()}

    def covers(self, standing: UnitState) -> bool:
        key, _, resource_id = standing.unit_id.rpartition("/")
        if key not in self._packages:
            return False
        listed = [each for each in self._packages[key].resources if each.id == resource_id]
        return all(self._selection.wants(each) for each in listed)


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


def objects_in(document: Json, key: str, spelling: str) -> list[Json]:
    """A list that must be there: taking its absence for "no files" would hide a broken portal."""
    items = document.get(key)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise TransientError(f"{spelling}: the portal's reply has no list of {key!r}.")
    return items


def required_text(document: Json, key: str, spelling: str) -> str:
    text = text_of(document.get(key))
    if not text:
        raise PermanentError(f"{spelling}: the portal lists an item with no {key!r}.")
    return text


def ckan_resources(
    package: Json, page: str, takes_token: Callable[[Json, str], bool] = lambda *_: False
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
                )
            )
    return resources


def resource_id(item: Json, url: str) -> str:
    """A resource with no id is known by its link, rather than stop the others."""
    return text_of(item.get("id")).replace("/", "_") or hashlib.sha256(url.encode()).hexdigest()


def read_pages(
    read_page: Callable[[int, int], tuple[int | None, list[Json]]], spelling: str
) -> list[Json]:
    """Every result of a search, checked against the portal's own count.

    `read_page` takes the numbers of pages and of results read so far.
    """
    count, results = read_page(0, 0)
    if count is None:
        raise TransientError(f"{spelling}: the portal's search gave no count of its results.")
    found = {required_text(each, "name", spelling): each for each in results}
    pages = 1
    while len(found) < count:
        before = len(found)
        count_now, results = read_page(pages, before)
        found.update({required_text(each, "name", spelling): each for each in results})
        if count_now != count or not results or len(found) != before + len(results):
            raise TransientError(
                f"{spelling}: the search's pages do not add up to its {count:,} datasets."
                " The portal may have changed while it was read."
            )
        pages += 1
    return list(found.values())


def count_of(value: object) -> int | None:
    return 0 if text_of(value) == "0" else size_of(value)
