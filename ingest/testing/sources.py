"""The tests that every source must pass. They need pytest.

Subclass `SourceContract` in a test file, and give it an `origin` fixture:

    class TestMySource(SourceContract):
        @pytest.fixture
        def origin(self, my_server):
            return Offer("my:cases", my_server.put, my_server.remove, my_server.fail)
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.model import AddressPolicy, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import safe_name
from ingest.lake.storage.location import check_dataset
from ingest.sources.base import NothingListedError, Source
from ingest.sources.registry import parse_source, relist
from ingest.transfer.network import Network
from ingest.transfer.transport import RequestContext

_ANYWHERE = AddressPolicy()


class Offer(NamedTuple):
    """An origin on this machine that has no file yet, and the source `uri` that lists it.

    `put(year, content)` makes or replaces the origin's file for 2020, 2021 or 2022, under any name.
    `remove(year)` withdraws it. `fail()` makes the origin answer every request with an error.
    """

    uri: str
    put: Callable[[int, bytes], object]
    remove: Callable[[int], object]
    fail: Callable[[], object] | None = None


class _Lister:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.settings = Settings()
        self.network = Network(self.settings, UnlimitedSlots())

    def units(self, source: Source | None = None, restricted: bool = False) -> list[Unit]:
        """Those that would be fetched."""
        client = self.network.client(AddressPolicy(public_only=restricted))
        listed = (source or parse_source(self.uri)).units(client, self.settings, restricted)
        return [unit for unit in listed if not unit.skip]

    def content(self, unit: Unit, policy: AddressPolicy = _ANYWHERE) -> bytes:
        [file] = unit.files
        transport = self.network.transport(file.url, policy)
        with transport.open(file, RequestContext(policy)) as body:
            return b"".join(body.chunks)

    def stamp(self, unit: Unit) -> str | None:
        return unit.files[0].stamp or self.network.stat(unit.files[0], _ANYWHERE).stamp


def _table(year: int, rows: int = 1) -> bytes:
    return b"year,cases\n" + b"%d,7\n" % year * rows


class SourceContract:
    """The source is found by the scheme of `origin.uri`, so a plug-in must be installed."""

    @pytest.fixture
    def origin(self) -> Offer:
        raise NotImplementedError("Define an `origin` fixture that returns an Offer.")

    @pytest.fixture
    def lister(self, origin: Offer) -> Iterator[_Lister]:
        """It reads the settings after `origin`, which may thus set environment variables."""
        for year in (2020, 2021):
            origin.put(year, _table(year))
        lister = _Lister(origin.uri)
        with closing(lister.network):
            yield lister

    def test_each_file_is_listed_once_with_an_address_that_works(self, lister: _Lister) -> None:
        units = lister.units()
        assert sorted(map(lister.content, units)) == [_table(2020), _table(2021)]
        assert len({unit.id for unit in units}) == len(units)
        assert not any(unit.hold or unit.error for unit in units)

    def test_units_have_names_that_a_lake_takes(self, lister: _Lister) -> None:
        for unit in lister.units():
            check_dataset(unit.dataset)
            assert unit.name == safe_name(unit.name)

    def test_units_survive_the_way_to_another_worker(self, lister: _Lister) -> None:
        units = lister.units()
        assert [Unit.model_validate_json(unit.model_dump_json()) for unit in units] == units
        assert lister.units(parse_source(parse_source(lister.uri).uri)) == units

    def test_a_unit_keeps_its_identity_while_the_origin_changes(
        self, origin: Offer, lister: _Lister
    ) -> None:
        def identity(content: bytes) -> list[object]:
            units = [unit for unit in lister.units() if lister.content(unit) == content]
            return [(unit.id, unit.dataset, unit.partitions) for unit in units]

        [before] = identity(_table(2021))
        origin.remove(2020)
        origin.put(2021, _table(2021, rows=2))
        origin.put(2022, _table(2022))
        assert identity(_table(2021, rows=2)) == [before]

    def test_a_replaced_file_does_not_look_unchanged(self, origin: Offer, lister: _Lister) -> None:
        def marks() -> set[object]:
            return {(unit.id, lister.stamp(unit), unit.files[0].size) for unit in lister.units()}

        before = marks()
        origin.put(2021, _table(2021, rows=2))
        assert len(marks() - before) == 1

    def test_a_unit_s_own_source_lists_it_again(self, lister: _Lister) -> None:
        for unit in lister.units():
            again = relist(unit, lister.network.client(_ANYWHERE), lister.settings, False)
            assert again
            assert (again.id, again.partitions) == (unit.id, unit.partitions)
            assert again.files[0].portal == unit.files[0].portal
            assert lister.content(again) == lister.content(unit)

    def test_a_withdrawn_file_is_not_listed_and_no_other_is_called_missing(
        self, origin: Offer, lister: _Lister
    ) -> None:
        [gone] = [unit for unit in lister.units() if lister.content(unit) == _table(2020)]
        origin.remove(2020)
        source = parse_source(origin.uri)
        assert [lister.content(unit) for unit in lister.units(source)] == [_table(2021)]
        assert not source.covers(UnitState(unit_id="https://elsewhere.example/2020.csv"))
        if source.datasets():
            assert gone.dataset in source.datasets()
            assert source.covers(UnitState(unit_id=gone.id, partitions=gone.partitions))

    def test_an_origin_with_no_file_is_an_error(self, origin: Offer, lister: _Lister) -> None:
        origin.remove(2020)
        origin.remove(2021)
        with pytest.raises((PermanentError, TransientError)):
            lister.units()

    def test_a_failing_origin_is_not_taken_for_an_empty_one(
        self, origin: Offer, lister: _Lister
    ) -> None:
        if origin.fail is None:
            pytest.skip("this origin cannot be made to fail")
        origin.fail()
        with pytest.raises((PermanentError, TransientError)) as raised:
            lister.units()
        assert not isinstance(raised.value, NothingListedError)

    def test_api_job_cannot_read_from_this_machine(self, lister: _Lister) -> None:
        public = AddressPolicy(public_only=True)
        with pytest.raises(PermanentError):
            lister.content(lister.units(restricted=True)[0], public)
