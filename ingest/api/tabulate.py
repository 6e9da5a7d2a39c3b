"""`ingest.tabulate`: from a source to a table in one call."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ingest.analysis import engine
from ingest.analysis.question import Question
from ingest.analysis.result import Tabulation
from ingest.api.load import mirrored, never_mirrored
from ingest.core.findings import texts
from ingest.lake.metadata.catalog import Catalog
from ingest.sources.registry import parse_source

_REFERENCES = ("datasus:ref/", "datasus:kit/")


def tabulate(
    source: str | os.PathLike[str], to: str | os.PathLike[str] | None = None, **options: Any
) -> Tabulation:
    """Mirror `source` as `load` does, with what the question needs beside it, and tabulate it.

    `options` are those of `ingest tabulate`, such as by="municipality" and rate=100_000.
    """
    question, name = Question.of(**options), os.fspath(source)
    store, taken = mirrored(name, to, decoded=name.startswith("datasus:"))
    manifests = {one.manifest.unit_id: one.manifest for one in taken.files}
    units = Catalog(taken.dataset, list(manifests.values()), taken.schemas)

    def fetch(other: str) -> None:
        mirrored(other, store.location, decoded=not other.startswith(_REFERENCES))

    others = [one for one in taken.findings if one.code != "not-at-origin"]
    has_gaps = len(others) < len(taken.findings)
    gaps = never_mirrored(parse_source(name), units.manifests) if has_gaps else []
    notes = texts(others if gaps else taken.findings)
    dataset = engine.MirroredUnits(name, units, fetch, notes, list(_partitions(gaps, units)))
    return engine.tabulate(store, dataset, question)


def _partitions(names: Iterable[str], units: Catalog) -> Iterator[dict[str, object]]:
    """Of the files that names such as `SP 2021` and `2021-03` stand for."""
    example = units.manifests[0].partitions
    for name in names:
        if found := re.fullmatch(r"(?:(\w\w) )?(\d{4})(?:-(\d\d))?", name):
            state, year, month = found.groups()
            months = [int(month)] if month else range(1, 13) if "month" in example else [0]
            for one in months:
                values = {"state": state, "year": int(year), "month": one}
                yield {key: values.get(key) for key in example}
