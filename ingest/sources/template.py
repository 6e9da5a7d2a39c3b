"""`https://host/srag_{year:2020..2024}.csv`: one address for each value, in one dataset."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import NamedTuple

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.interfaces import AbsentError, OriginClient
from ingest.core.model import RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.urls import normalise, scheme_of, without_signature
from ingest.core.value import replace
from ingest.sources.base import NothingListedError, Source
from ingest.sources.matching import StoredUnits
from ingest.sources.naming import dataset_of_folder
from ingest.sources.template_fields import expand, with_names

_ABSENT = "The origin has no file at this address."


class _Expansion(NamedTuple):
    """One of the template's addresses."""

    source: Source
    partitions: dict[str, str]


class TemplateSource(Source):
    """Each address is a source of its own, so it may be a file, a glob or a page of links."""

    def __init__(self, uri: str, parse: Callable[[str], Source]) -> None:
        super().__init__(uri)
        self._parts = [
            _Expansion(parse(address), partitions) for address, partitions in expand(uri)
        ]
        self._by_partitions = {_key(part.partitions): part.source for part in self._parts}
        self.is_local = self._parts[0].source.is_local
        named = parse(with_names(uri))
        folder = normalise(named.uri).partition("?")[0].rpartition("/")[0]
        self._dataset = min(named.datasets(), default=dataset_of_folder(folder))
        for part in self._parts:
            part.source.findings = self.findings

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        def list_part(part: _Expansion) -> list[Unit]:
            try:
                units = list(part.source.units(client, settings, restricted))
                _check_present(units[0].files[0], client)
            except (AbsentError, NothingListedError):
                units = [_absent(part.source.uri)]
            return [
                replace(unit, dataset=self._dataset, partitions=part.partitions) for unit in units
            ]

        with ThreadPoolExecutor(settings.host_connections) as pool:
            units = [unit for listed in pool.map(list_part, self._parts) for unit in listed]
        if all(unit.skip == _ABSENT for unit in units):
            raise AbsentError(
                f"{without_signature(self.uri)}: the origin has no file at any of its addresses,"
                f" such as {units[0].files[0].url}. Check the template."
            )
        return iter(units)

    def datasets(self) -> Collection[str]:
        return [self._dataset]

    def covers(self, state: UnitState) -> bool:
        source = self._by_partitions.get(_key(state.partitions))
        return bool(source and source.covers(state))

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        if unit.skip == _ABSENT:
            return stored.find(unit.id)
        found = self._by_partitions[_key(unit.partitions)].stored_id(unit, stored)
        # With `?key={year:…}`, the unit of one year looks like another's under a new key.
        old = stored.states[found].partitions if found and found != stored.find(unit.id) else {}
        return found if old in ({}, unit.partitions) else None

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        """A published file that is now absent is left out, so that it is reported as missing."""
        planned: list[Unit] = []
        for key, group in groupby(units, lambda unit: _key(unit.partitions)):
            listed = list(group)
            if listed[0].skip != _ABSENT:
                planned += self._by_partitions[key].reconcile(listed, stored)
            elif not stored.is_published(listed[0].id):
                planned += listed
        return planned


def _check_present(file: RemoteFile, client: OriginClient) -> None:
    """A web address is listed with no request, so only this shows whether its file is there."""
    if file.portal or scheme_of(file.url) not in ("http", "https"):
        return
    try:
        client.stat(file)
    except (AbsentError, UnreachableError):
        raise
    except (PermanentError, TransientError):
        pass  # The download meets the same fault, with retries and a report.


def _absent(uri: str) -> Unit:
    file = RemoteFile(url=without_signature(uri), name="absent")
    return Unit(
        id=normalise(uri), source=file.url, dataset="", name=file.name, files=(file,), skip=_ABSENT
    )


def _key(partitions: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(partitions.items())
