"""Trying a config's mirrors against the real lakes, origins and targets, without changing them."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ingest.core.errors import IngestError
from ingest.core.findings import Finding, about, doubt, note, settled
from ingest.core.interfaces import OriginClient, UnlimitedSlots
from ingest.core.model import AddressPolicy, Unit
from ingest.core.settings import Settings
from ingest.core.urls import without_signatures
from ingest.core.value import replace
from ingest.lake.metadata import nesting
from ingest.lake.metadata.opening import is_marked
from ingest.lake.reports import mirrors
from ingest.lake.storage import open_store
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3
from ingest.service.config import Config, Mirror
from ingest.service.followups.notifications import destinations
from ingest.sources.registry import parse_source
from ingest.transfer.network import Network


def check_config(
    config: Config, names: Collection[str], settings: Settings
) -> dict[str, list[Finding]]:
    """By mirror. Each doubt would fail its run."""
    destinations(settings)
    with closing(Network(settings, UnlimitedSlots())) as network:
        client = network.client(AddressPolicy(allowed_hosts=settings.allowed_hosts))
        return {each.name: _check(each, client, settings) for each in config.select(names)}


def _check(mirror: Mirror, client: OriginClient, settings: Settings) -> list[Finding]:
    request, store = mirror.request(settings.lake), None
    found: list[Finding] = []
    datasets = {request.dataset} if request.dataset else set()
    try:
        found += _check_lake(opened := open_store(request.to))
        store = opened if is_marked(opened) else None
        record = store and mirrors.load(store, mirror.name)
        datasets.update(record.datasets if record else ())
    except IngestError as error:
        found.append(doubt("failed", str(error)))
    listed: set[str] = set()
    for uri in request.sources:
        try:
            source = parse_source(uri)
            for unit in source.units(client, settings, False):
                found += _check_unit(unit, client)
                listed.update([] if unit.skip else [unit.dataset])
            found += source.findings
        except IngestError as error:
            found.append(doubt("failed", str(error)))
    found += _check_pushes(mirror, sorted(datasets or listed), store)
    found = [replace(each, cause=without_signatures(each.cause)) for each in found]
    return list(dict.fromkeys(settled(found, request.allow, "It is allowed.")))


def _check_lake(store: Store) -> Iterator[Finding]:
    if not is_marked(store):
        nesting.check_place(store.location)
        yield note("no-lake", f"There is no lake at {store.location} yet. The first run makes it.")
    if store.location.startswith(S3):  # Only a write shows that one is allowed. It is removed.
        store.check()
        return
    folder = Path(store.location)
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield doubt("failed", f"Cannot write in {nearest}.", "Check its owner and its mount.")


def _check_unit(unit: Unit, client: OriginClient) -> Iterator[Finding]:
    """An address that the user named is in no listing, so it is asked for."""
    try:
        if unit.error:
            yield doubt("failed", unit.error, subject=unit.name)
        elif unit.required and not unit.files[0].stamp:
            client.stat(unit.files[0])
    except IngestError as error:
        yield doubt("failed", str(error))


def _check_pushes(
    mirror: Mirror, datasets: Sequence[str], store: Store | None
) -> Iterator[Finding]:
    from ingest.delivery.push import check

    for push in mirror.push:
        covered: Sequence[str | None] = [push.dataset] if push.dataset else datasets or [None]
        if len(covered) > 1 and (push.table or push.delta_location):
            cause = f"It holds one dataset, and the mirror fills {', '.join(datasets)}."
            yield doubt("failed", cause, "Set `dataset` in its push.", push.shown)
            covered = [None]
        for dataset in covered:
            yield from about(push.shown, check(store, dataset, push))
