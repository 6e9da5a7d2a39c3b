"""A portal's dataset as units: what is data, which format to take, and what to call it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote, unquote

from ingest.core.model import PortalLink, RemoteFile, Unit
from ingest.core.text import fold
from ingest.core.urls import if_signed, without_signature
from ingest.sources.format_preference import OTHER_FORMAT
from ingest.sources.link_rules import fault_of_link, without_login
from ingest.sources.naming import ARCHIVE_ENDINGS, BEST_FIRST, NOT_TABLES, stem_of


class Resource(NamedTuple):
    id: str
    name: str
    format: str
    url: str
    size: int | None = None
    hash: str | None = None
    takes_token: bool = False
    row_count_url: str | None = None


class Package(NamedTuple):
    """One dataset of a portal. `key` starts its units' ids; `uri` lists it alone."""

    key: str
    uri: str
    page: str
    dataset: str
    resources: Sequence[Resource]

    def unit_id(self, resource: Resource) -> str:
        return f"{self.key}/{resource.id}"


class Selection(NamedTuple):
    """The `resource` and `format` filters."""

    names: Sequence[str]
    formats: Sequence[str]

    def wants(self, resource: Resource) -> bool:
        name = fold(resource.name)
        fits_name = not self.names or any(
            text == resource.id or fold(text) in name or fnmatchcase(name, fold(text))
            for text in self.names
        )
        return fits_name and (not self.formats or _format_of(resource) in self.formats)


def units_of(package: Package, resources: Sequence[Resource]) -> Iterator[Unit]:
    skips = _reasons_to_skip(resources)
    stems = {resource.id: _stem(resource) for resource in resources}
    taken = Counter(stems[each.id].casefold() for each in resources if each.id not in skips)
    for resource in sorted(resources, key=_latest_year, reverse=True):
        stem, skip = stems[resource.id], skips.get(resource.id)
        error = None if skip else fault_of_link(resource.url, resource.name)
        link = package.page if error or not resource.url else without_login(resource.url)
        file = RemoteFile(
            url=without_signature(link),
            signed_url=if_signed(link),
            name=stored_name(resource),
            resource_id=resource.id,
            portal=PortalLink(
                url=package.page,
                size=resource.size,
                hash=resource.hash,
                takes_token=resource.takes_token,
                row_count_url=resource.row_count_url,
            ),
        )
        yield Unit(
            id=package.unit_id(resource),
            source=f"{package.uri}?resource={quote(resource.id)}",
            dataset=package.dataset,
            name=stem if taken[stem.casefold()] < 2 else stem_of(f"{stem}-{resource.id[:8]}"),
            files=(file,),
            skip=skip,
            error=error,
        )


def stored_name(resource: Resource) -> str:
    """The resource's title as a file's name, with its format as the ending."""
    kind = _format_of(resource)
    return f"{_stem(resource)}.{kind}" if kind else _stem(resource)


def title_of(name: str) -> str:
    """What `Dengue - 2020 (CSV)` and `dengue_2020.json.zip` have in common."""
    words = re.findall(r"[^\W_]+", fold(name[:500]))
    while len(words) > 1 and words[-1] in BEST_FIRST:
        words.pop()
    return " ".join(re.findall(r"\d+|[^\d ]+", " ".join(words)))


def _file_name(resource: Resource) -> str:
    address = without_signature(re.split(r"[?#]", resource.url)[0])
    return unquote(address.rpartition("/")[2])


def _stem(resource: Resource) -> str:
    return stem_of(resource.name or _file_name(resource))


def _format_of(resource: Resource) -> str:
    """What the portal says, else what the link says. A table's format beats its wrapping."""
    said = re.findall(r"[a-z0-9]+", resource.format.lower())
    linked = _file_name(resource).lower().split(".")[1:][-2:]
    if linked and linked[-1] not in ARCHIVE_ENDINGS:
        linked = linked[-1:]
    known = [word for word in (*said, *linked) if word in BEST_FIRST or word in NOT_TABLES]
    tables = [word for word in known if word not in ARCHIVE_ENDINGS]
    if "spreadsheetml" in said:
        return "xlsx"
    if {"opendocument", "spreadsheet"} <= set(said):
        return "ods"
    return next(iter([*tables, *known]), "")


def _latest_year(resource: Resource) -> str:
    return max(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", resource.name), default="")


def _reasons_to_skip(resources: Sequence[Resource]) -> dict[str, str]:
    reasons = {}
    editions: dict[str, list[tuple[str, Resource]]] = {}
    for resource in resources:
        kind = _format_of(resource)
        if kind in NOT_TABLES:
            reasons[resource.id] = f"Not a table: {kind.upper()} is {NOT_TABLES[kind]}."
        elif not resource.url:
            reasons[resource.id] = f"The resource {resource.name!r} has no link."
        elif kind and resource.name:
            editions.setdefault(title_of(resource.name), []).append((kind, resource))
    for alike in editions.values():
        best = min((kind for kind, _ in alike), key=BEST_FIRST.index)
        for kind, resource in alike:
            if kind != best:
                reasons[resource.id] = (
                    f"{OTHER_FORMAT} {best.upper()} is taken instead."
                    f" For this one, add format={kind} to the source."
                )
    return reasons
