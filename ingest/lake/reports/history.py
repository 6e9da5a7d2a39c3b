"""What is published, and what has been, one entry per file of the origin."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from ingest.core.findings import Findings
from ingest.core.model import Release
from ingest.core.options import ConvertOptions
from ingest.core.value import Value
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version


class Listed(Value):
    """`sha256`, `bytes` and `modified` describe the origin's file."""

    dataset: str
    source: str
    sha256: str
    bytes: int
    rows: int
    outputs: tuple[str, ...]
    published_at: datetime
    modified: datetime | None
    release: Release | None
    version: int
    findings: Findings = ()


class ListedVersion(Listed):
    """`kept` says whether its Parquet is in the lake, and `raw` whether its original is."""

    state: Literal["current", "replaced", "retired"]
    retired_at: datetime | None
    kept: bool
    raw: bool
    options: ConvertOptions
    converter_version: int


def files(units: Catalog) -> Iterator[Listed]:
    for manifest in units.manifests:
        if manifest.current:
            yield from _entries(manifest, manifest.current.restamped())


def versions(units: Catalog) -> Iterator[ListedVersion]:
    for manifest in units.manifests:
        for version in manifest.versions:
            is_current = version is manifest.current
            for entry in _entries(manifest, version):
                yield ListedVersion(
                    **dict(entry),
                    state="current"
                    if is_current
                    else "retired"
                    if version.retired_at
                    else "replaced",
                    retired_at=version.retired_at,
                    kept=manifest.kept_copy(version) is not None,
                    raw=version.raw,
                    options=version.options,
                    converter_version=version.converter_version,
                )


def _entries(manifest: Manifest, version: Version) -> Iterator[Listed]:
    for file, rows in zip(version.files, version.rows_by_file, strict=True):
        yield Listed(
            dataset=manifest.dataset,
            source=file.url,
            sha256=file.sha256,
            bytes=file.size,
            rows=rows,
            outputs=version.keys,
            published_at=version.published_at,
            modified=file.modified,
            release=version.release,
            version=version.number,
            findings=version.review.findings,
        )
