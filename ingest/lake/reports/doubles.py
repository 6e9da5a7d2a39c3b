"""Units that make a dataset count the same rows twice."""

import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import NamedTuple

from ingest.core.urls import normalise, without_signature
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version


class Double(NamedTuple):
    """`extra` repeats `kept`. `key` is an object of `extra`, and names it to `ingest rm`."""

    extra: Manifest
    kept: Manifest
    key: str
    since: datetime
    reason: str
    remedy: str

    @property
    def warning(self) -> str:
        return f"{self.reason} {self.remedy}"


def find(units: Catalog, location: str) -> list[Double]:
    """Of each set of copies, the one to keep is the newest that the origin still lists."""
    groups: dict[tuple[str, Hashable], list[tuple[Manifest, Version]]] = defaultdict(list)
    for manifest in units.manifests:
        if (version := manifest.current) and version.rows:
            for likeness in _likenesses(manifest, version):
                groups[likeness].append((manifest, version))
    found: dict[str, Double] = {}
    for (how, _), copies in groups.items():
        if len(copies) == 1:
            continue
        copies.sort(key=lambda copy: (not copy[0].missing_since, copy[1].published_at))
        *extras, (kept, newest) = copies
        for extra, version in extras:
            key = version.keys[0]
            command = shlex.join(["ingest", "rm", location, units.dataset, key])
            reason = (
                f"{_described(version)} and {_described(newest)} {how}, so {units.dataset} "
                "counts their rows twice."
            )
            since = max(version.published_at, newest.published_at)
            remedy = f"To remove the first, run `{command}`."
            if not extra.missing_since:
                remedy += " If a mirror still lists it, take it out of that mirror too."
            found.setdefault(extra.unit_id, Double(extra, kept, key, since, reason, remedy))
    return list(found.values())


def _likenesses(manifest: Manifest, version: Version) -> Iterator[tuple[str, Hashable]]:
    partitions = frozenset(manifest.partitions.items())
    hashes = tuple(file.sha256 for file in version.files)
    yield "have the same bytes", (partitions, hashes, version.options.tables)
    if "://" in manifest.unit_id:
        address, dot, ending = normalise(manifest.unit_id).rpartition(".")
        # Origins change the case of an ending, as from .dbc to .DBC.
        ending = ending.lower() if ending.isalnum() else ending
        yield "are one file under two spellings", (partitions, address + dot + ending)


def _described(version: Version) -> str:
    return f"{without_signature(version.restamped().files[0].url)} ({version.keys[0]})"
