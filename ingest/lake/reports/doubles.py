"""Units that make a dataset count the same rows twice, as far as its manifests show."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import NamedTuple

from ingest.core.editions import is_alias, series_of
from ingest.core.findings import Finding, doubt, doubts
from ingest.core.model import FetchedFile, RemoteFile
from ingest.core.text import shell_line
from ingest.core.urls import normalise, without_signature
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest

_SAME_BYTES = "have the same bytes"


class Double(NamedTuple):
    """`extra` repeats rows of another unit, and is the one to remove."""

    extra: Manifest
    since: datetime
    finding: Finding

    @property
    def warning(self) -> str:
        return self.finding.text


def find(units: Catalog, location: str) -> list[Double]:
    current = [each for each in units.manifests if each.current and each.current.rows]
    causes = dict(_copies(current))
    for unit in current:
        for finding in doubts(unit.overlap.findings if unit.overlap else ()):
            causes[unit.unit_id] = finding.cause
    found = []
    for unit in current:
        if unit.current and unit.unit_id in causes and not (unit.overlap and unit.overlap.accepted):
            names = shell_line([location, units.dataset, unit.current.keys[0]])
            remedy = f"To remove the first, run `ingest rm {names}`."
            if not unit.missing_since:
                remedy += " If a mirror still lists it, take it out of that mirror too."
            remedy += f" If both are data, run `ingest accept {names}`."
            finding = doubt("doubled", causes[unit.unit_id], remedy, units.dataset)
            found.append(Double(unit, unit.missing_since or unit.current.published_at, finding))
    return found


def file_of(unit: Manifest) -> FetchedFile:
    """Of a unit that has been published."""
    return unit.versions[-1].restamped().files[0]


def folder_of(unit_id: str, file: RemoteFile) -> str:
    """What lists the file: its folder, its page of links or its portal's package."""
    if file.resource_id:
        return unit_id.rpartition("/")[0]
    return file.portal.url if file.portal else file.url.partition("?")[0].rpartition("/")[0]


def were_side_by_side(one: Manifest, other: Manifest) -> bool:
    """Whether the origin had both at some time. A run marks what left before it publishes."""
    return all(
        not first.missing_since or second.versions[0].published_at < first.missing_since
        for first, second in ((one, other), (other, one))
    )


def described(unit: Manifest) -> str:
    return f"{without_signature(file_of(unit).url)} ({unit.versions[-1].keys[0]})"


def _copies(units: list[Manifest]) -> Iterator[tuple[str, str]]:
    """Of each set of copies, the one to keep is the newest that the origin still lists."""
    groups: dict[tuple[str, Hashable], list[Manifest]] = defaultdict(list)
    for unit in units:
        for likeness in _likenesses(unit):
            groups[likeness].append(unit)
    for (how, _), copies in groups.items():
        if len(copies) == 1:
            continue
        copies.sort(
            key=lambda m: (not m.missing_since, not is_alias(m.name), m.versions[-1].published_at)
        )
        *extras, kept = copies
        for extra in extras:
            if how != _SAME_BYTES or not _are_snapshots(extra, copies):
                yield (
                    extra.unit_id,
                    f"{described(extra)} and {described(kept)} {how}, so {kept.dataset} counts "
                    "their rows twice.",
                )


def _are_snapshots(unit: Manifest, copies: list[Manifest]) -> bool:
    """Files that the origin lists side by side are each data, even with equal rows."""
    file = file_of(unit)

    def is_beside(other: Manifest) -> bool:
        theirs = file_of(other)
        return were_side_by_side(unit, other) and (
            folder_of(unit.unit_id, file) == folder_of(other.unit_id, theirs)
            or _dateless(file.url) == _dateless(theirs.url)
        )

    return not is_alias(unit.name) and any(is_beside(each) for each in copies if each is not unit)


def _dateless(url: str) -> tuple[str, str]:
    server, _, path = url.partition("://")[2].partition("/")
    return server, series_of(path)


def _likenesses(unit: Manifest) -> Iterator[tuple[str, Hashable]]:
    partitions, version = frozenset(unit.partitions.items()), unit.versions[-1]
    hashes = tuple(file.sha256 for file in version.files)
    yield _SAME_BYTES, (partitions, hashes, version.options.tables)
    if "://" in (listed := unit.listed_as or unit.unit_id):
        address, dot, ending = normalise(listed).rpartition(".")
        # Origins change the case of an ending, as from .dbc to .DBC.
        ending = ending.lower() if ending.isalnum() else ending
        yield "are one file under two spellings", (partitions, address + dot + ending)
