"""A portal as a source: its resources are units, which keep their identity as it changes."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ingest.core.interfaces import OriginClient
from ingest.core.model import RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.sources.base import NothingListedError, Source
from ingest.sources.format_preference import OTHER_FORMAT, Edition, keep_published_formats
from ingest.sources.matching import RenameCandidate, StoredUnits, find_renames
from ingest.sources.naming import BEST_FIRST
from ingest.sources.portals.resources import (
    Package,
    Selection,
    stored_name,
    title_of,
    units_of,
)


class PortalSource(Source):
    """A unit's id is its package's key, a slash, and the id that its resource first had."""

    def __init__(self, uri: str, filters: Mapping[str, list[str]]) -> None:
        super().__init__(uri)
        formats = ",".join(filters.get("format", ())).lower().replace(",", " ").split()
        self._selection = Selection(filters.get("resource", ()), formats)
        self._packages: dict[str, Package] = {}
        self._renames: dict[tuple[StoredUnits, str], dict[str, str]] = {}

    @abstractmethod
    def packages(
        self, client: OriginClient, settings: Settings, restricted: bool
    ) -> Iterable[Package]:
        """The portal's datasets that the URI names or finds."""

    @abstractmethod
    def names_package(self, key: str, page: str) -> bool:
        """Whether the URI alone shows that it names this package."""

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        self._packages = {each.key: each for each in self.packages(client, settings, restricted)}
        found = False
        for package in self._packages.values():
            wanted = [each for each in package.resources if self._selection.wants(each)]
            found = found or bool(wanted)
            for unit in units_of(package, wanted):
                is_named = unit.files[0].resource_id in self._selection.names
                yield _required(unit) if is_named else unit
        if not found:
            names = [each.name for package in self._packages.values() for each in package.resources]
            examples = f" It has, for example: {', '.join(names[:5])}." if names else ""
            raise NothingListedError(f"{self.uri}: the portal lists no such file.{examples}")

    def datasets(self) -> Collection[str]:
        return {package.dataset for package in self._packages.values()}

    def covers(self, state: UnitState) -> bool:
        key, _, first_id = state.unit_id.rpartition("/")
        file = state.published.files[0] if state.published else None
        if key in self._packages:
            ids = (first_id, file and file.resource_id)
            listed = [each for each in self._packages[key].resources if each.id in ids]
            return all(self._selection.wants(each) for each in listed)
        # The lake has no resource's full title, so it cannot answer for the `resource` filter.
        if self._packages or self._selection.names or not (file and file.portal):
            return False
        formats = self._selection.formats
        return self.names_package(key, file.portal.url) and (
            not formats or _format_in(file.name) in formats
        )

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """A new resource continues a deleted one of the same title and format."""
        key = _key_in(unit.id)
        if (stored, key) not in self._renames:
            self._renames[stored, key] = self._find_renames(self._packages[key], stored)
        return self._renames[stored, key].get(unit.id) or stored.find(unit.id)

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        titles = {key: _by_title(self._packages[key]) for key in {_key_in(u.id) for u in units}}
        units = [_with_twins(unit, titles[_key_in(unit.id)], stored) for unit in units]
        return keep_published_formats(units, stored, _edition_of)

    def _find_renames(self, package: Package, stored: StoredUnits) -> dict[str, str]:
        offered = {
            package.unit_id(each): _likeness(stored_name(each)) for each in package.resources
        }
        candidates = [
            RenameCandidate(
                state, unit_id, f"{package.key}/{file.resource_id}", _likeness(file.name)
            )
            for unit_id, state in stored.grouped(_key_in).get(package.key, {}).items()
            if state.published
            for file in state.published.files[:1]
        ]
        return find_renames(offered, candidates)


def _required(unit: Unit) -> Unit:
    """The user named this very resource, so it is not passed over in silence."""
    if not unit.skip or unit.skip.startswith(OTHER_FORMAT):
        return replace(unit, required=True)
    return replace(unit, required=True, skip=None, error=unit.skip)


def _key_in(unit_id: str) -> str:
    return unit_id.rpartition("/")[0]


def _format_in(file_name: str) -> str:
    ending = file_name.rpartition(".")[2].lower()
    return ending if ending in BEST_FIRST else ""


def _likeness(file_name: str) -> tuple[str, str]:
    return title_of(file_name), _format_in(file_name)


def _by_title(package: Package) -> dict[str, dict[str, str]]:
    """For each title, the format of each resource, by id."""
    titles: dict[str, dict[str, str]] = defaultdict(dict)
    for resource in package.resources:
        title, format_ = _likeness(stored_name(resource))
        if format_:
            titles[title][resource.id] = format_
    return titles


def _with_twins(unit: Unit, titles: Mapping[str, Mapping[str, str]], stored: StoredUnits) -> Unit:
    """Note the resources that have, or once had, this one's title in another format."""
    file, state = unit.files[0], stored.states.get(unit.id)
    versions = [file, *(state.published.files if state and state.published else ())]
    twins = {twin for version in versions for twin in version.twins} | {
        resource_id
        for version in versions
        for resource_id, format_ in titles.get(title_of(version.name), {}).items()
        if format_ != _format_in(file.name) and resource_id != file.resource_id
    }
    return replace(unit, files=(replace(file, twins=tuple(sorted(twins))),))


def _edition_of(unit_id: str, file: RemoteFile) -> Edition | None:
    key, _, first_id = unit_id.rpartition("/")
    title, format_ = _likeness(file.name)
    ids = (file.resource_id or first_id, *file.twins)
    marks = [(key, "title", title), *((key, "id", resource_id) for resource_id in ids)]
    return Edition(format_, marks) if format_ else None
