"""What DATASUS publishes as one archive for each month, for all of Brazil."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator
from itertools import product
from typing import ClassVar
from urllib.parse import urlencode

from ingest.core.errors import UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Entry, Unit, UnitState
from ingest.core.options import ConvertOptions
from ingest.core.settings import Settings
from ingest.sources.base import NothingListedError, read_filters
from ingest.sources.datasus.copies import CopiedSource
from ingest.sources.datasus.names import Period, Slice
from ingest.sources.datasus.query import read_query
from ingest.sources.folders import list_if_present, remote_file

FILTERS = ("year", "month", "last", "period")


class MonthlyArchives(CopiedSource):
    """An archive's name is `stem`, YYYYMM, and maybe its edition, such as `_v2401051030`."""

    dataset: ClassVar[str]
    stem: ClassVar[str]
    options: ClassVar[ConvertOptions | None] = None

    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        filters = read_filters(uri.partition("?")[2], FILTERS, uri)
        named = (one for text in filters.pop("period", ()) for one in text.split(","))
        self._periods = set(map(_period, named))
        self._newest: Period = (0, 0)
        # Any monthly group reads these filters in the same way.
        self._query = read_query(f"datasus:cnes/st?{urlencode(filters, doseq=True)}")

    @abstractmethod
    def folders(self, settings: Settings) -> list[str]:
        """Where the archives may be. The first that has any is used."""

    def offered(self, client: OriginClient, settings: Settings) -> Iterator[Unit]:
        offered = self.newest_editions(client, settings)
        self._query = self._query.with_newest(offered)
        wanted = sorted(filter(self._wants, offered), reverse=True)
        if not wanted:
            raise NothingListedError(f"DATASUS lists no such month of {self.dataset}.")
        self._newest = max(offered)
        for year, month in wanted:
            yield Unit(
                id=self._id((year, month)),
                source=f"datasus:{self.dataset}?year={year}&month={month}",
                dataset=self.dataset,
                name=f"{self.stem}{year}{month:02}",
                files=(remote_file(offered[year, month]),),
                partitions={"year": str(year), "month": str(month)},
                options=self.options,
            )

    def lacking(self, unit_ids: Collection[str]) -> list[str]:
        """A month after the newest is not out yet."""
        query = self._query
        named = self._periods or set(product(query.named_years, query.months or range(1, 13)))
        due = sorted(one for one in named if one < self._newest and self._wants(one))
        return [f"{self.dataset} {_text(one)}" for one in due if self._id(one) not in unit_ids]

    def datasets(self) -> Collection[str]:
        return [self.dataset]

    def covers(self, state: UnitState) -> bool:
        dataset, _, period = state.unit_id.removeprefix("datasus:").rpartition("/")
        return dataset == self.dataset and not self._query.last and self._wants(_period(period))

    def newest_editions(self, client: OriginClient, settings: Settings) -> dict[Period, Entry]:
        pattern = re.compile(rf"(?i){self.stem}(\d{{4}})(0[1-9]|1[0-2])(?:_v(\d+))?\.zip")
        for folder in self.folders(settings):
            entries = {one.name: one for one in list_if_present(client, folder) or ()}
            names = filter(None, map(pattern.fullmatch, entries))
            if found := sorted(names, key=lambda name: int(name[3] or 0)):
                return {(int(name[1]), int(name[2])): entries[name[0]] for name in found}
        return {}

    def _id(self, period: Period) -> str:
        return f"datasus:{self.dataset}/{_text(period)}"

    def _wants(self, period: Period) -> bool:
        is_named = period in self._periods or not self._periods
        return is_named and self._query.wants_period(Slice(*period, "BR"))


def _period(text: str) -> Period:
    if not (found := re.fullmatch(r"([0-9]{4})-(0[1-9]|1[0-2])", text.strip())):
        raise UsageError(f"Cannot read period={text}. Write it as 2024-01 or 2023-12,2024-01.")
    return int(found[1]), int(found[2])


def _text(period: Period) -> str:
    return f"{period[0]}-{period[1]:02}"
