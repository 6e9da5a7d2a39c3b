"""`ingest.tabulate`: from a source to a table in one call."""

import os
from typing import Any

from ingest.analysis import engine
from ingest.analysis.question import Question
from ingest.analysis.result import Tabulation
from ingest.api.load import mirrored
from ingest.lake.metadata.catalog import Catalog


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
        mirrored(
            other, store.location, decoded=not other.startswith(("datasus:ref/", "datasus:kit/"))
        )

    return engine.tabulate(
        store, engine.MirroredUnits(name, units, fetch, taken.warnings), question
    )
