"""Recording a person's decisions on a lake's holds, doubles and failures."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from ingest.core.errors import UsageError
from ingest.core.model import Overlap
from ingest.core.paths import as_typed
from ingest.core.text import printable, some_of
from ingest.core.urls import without_signature
from ingest.core.value import replace
from ingest.lake.metadata import catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.metadata.opening import open_existing
from ingest.lake.reports import doubles, holds
from ingest.lake.writer import LakeWriter
from ingest.sources.naming import stem_of


def accept(location: str, dataset: str, names: Sequence[str] = ()) -> dict[str, Any]:
    """Accept the named holds and doubles, or all holds. Returns the job that publishes them."""
    store = open_existing(location)
    (dataset,) = catalog.select(store, dataset)
    units = catalog.read(store, dataset)
    held = [unit for unit in units.manifests if unit.hold]
    doubled = [double.extra for double in doubles.find(units, location)]
    chosen = {} if names else {unit.unit_id: unit for unit in held}
    for name in names:
        if not (found := [unit for unit in (*held, *doubled) if _is_named(unit, name)]):
            raise _nothing_named(name, dataset, held)
        chosen |= {unit.unit_id: unit for unit in found}
    if not chosen:
        raise UsageError(f"{dataset} has nothing held. `ingest coverage` shows what is wrong.")
    for unit in chosen.values():
        if unit.hold and not holds.is_acceptable(unit.hold):
            raise UsageError(f"{unit.name} cannot be accepted, so nothing was. {unit.hold.reason}")
    lake_writer = LakeWriter(store.location)
    lake_writer.check()
    for unit in chosen.values():
        if unit.hold:
            lake_writer.accept(unit)
        else:
            overlap = replace(unit.overlap or Overlap(), accepted=True)
            lake_writer.mark_overlap(dataset, unit.unit_id, overlap)
    return {
        "sources": [],
        "to": store.location,
        "dataset": dataset,
        "rebuild": True,
        "accept": True,
    }


def dismiss(location: str, dataset: str, unit_id: str) -> None:
    """Forget the failure of a unit that was never published, such as a mistyped address."""
    store = open_existing(location)
    lake_writer = LakeWriter(store.location)
    lake_writer.check()
    for unit in catalog.read(store, catalog.select(store, dataset)[0]).manifests:
        if without_signature(unit.unit_id) == unit_id and unit.failure and not unit.current:
            lake_writer.mark_present(unit.dataset, unit.unit_id)


def _is_named(unit: Manifest, name: str) -> bool:
    """`NAME@FINGERPRINT`, as a hold prints it, names those bytes alone."""
    hold = unit.hold
    if hold:
        name = name.removesuffix(f"@{hold.fingerprint}")
    files = [*hold.files, *hold.listed] if hold else []
    files += unit.current.restamped().files if unit.current else ()
    names = {unit.unit_id, unit.name, unit.source, *(unit.current.keys if unit.current else ())}
    for file in files:
        names |= {file.name, stem_of(file.name), file.url}
        names |= {as_typed(file.url), as_typed(file.url).replace("/", os.sep)}
    return any(each == name or fnmatchcase(each, name) for each in names)


def _nothing_named(name: str, dataset: str, held: Sequence[Manifest]) -> UsageError:
    if any(_is_named(unit, name.rpartition("@")[0]) for unit in held):
        cause = "The origin has changed that file since, and other bytes are held now."
    else:
        cause = f"It holds {some_of([unit.name for unit in held]) or 'nothing'}."
    return UsageError(
        f"{dataset} has no hold {printable(name)!r}, so nothing was accepted. {cause} "
        "`ingest coverage` shows each hold with its command."
    )
