"""`ingest.Lake`: query a lake and look after it. Each lake command is one of its methods.

pyarrow, DuckDB and the workers are imported by the methods that need them, as they load slowly.
"""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.core.errors import UsageError
from ingest.core.findings import texts
from ingest.core.model import UnitState
from ingest.core.text import plural
from ingest.core.value import Value
from ingest.lake.maintenance import gc, remove, verify
from ingest.lake.metadata import catalog
from ingest.lake.metadata.opening import open_existing
from ingest.lake.query import duckdb_view, export, snapshot
from ingest.lake.reports import changes, coverage, history, schema_changes

if TYPE_CHECKING:
    from pyarrow.dataset import FileSystemDataset

    from ingest.analysis.result import Tabulation
    from ingest.decoding.report import CodeList, DatasetCodes
    from ingest.decoding.table import DecodedTable
    from ingest.delivery.push import PushReport
    from ingest.lake.maintenance.gc import Collected
    from ingest.lake.maintenance.verify import VerifyReport
    from ingest.lake.query.sql import Relation
    from ingest.lake.reports.changes import Changes
    from ingest.lake.reports.coverage import Coverage
    from ingest.lake.reports.history import Listed, ListedVersion
    from ingest.mirror.report import JobReport

Moment = str | date | None

_LARGEST_SETTING = 99_999


class RetiredUnit(Value):
    name: str
    source: str
    outputs: tuple[str, ...]


class Lake:
    """A folder or s3://bucket/prefix that Ingest has written.

    Only `accept`, `remove`, `gc` and `rebuild` write to it. Warnings go to `on_warning` if it is
    given, and otherwise to Python's `warnings`.
    """

    def __init__(
        self, location: str | os.PathLike[str], on_warning: Callable[[str], None] | None = None
    ) -> None:
        self._store = open_existing(os.fspath(location))
        self._on_warning = on_warning

    def __repr__(self) -> str:
        return f"Lake({self.location!r})"

    @property
    def location(self) -> str:
        return self._store.location

    def datasets(self) -> list[str]:
        return catalog.datasets(self._store)

    def dataset(self, name: str, as_of: Moment = None) -> "FileSystemDataset":
        """All of a dataset's files under one schema, now or as the lake held them at `as_of`."""
        from ingest.lake.query.arrow_dataset import as_dataset

        return as_dataset(self._store, self._snapshot(name, _moment(as_of)))

    def sql(self, query: str, as_of: Moment = None, decoded: bool = False) -> "Relation":
        """A DuckDB relation. Whenever it is read, it gives the data of this call or of `as_of`."""
        from ingest.lake.query import sql

        moment, datasets = _moment(as_of), self.datasets()
        take = snapshot.taker(self._store, datasets, moment)
        snapshots, unknown = [], None
        for name in (*sql.datasets_named(query, datasets), *sql.tables_named(query, datasets)):
            try:
                snapshots.append(take(name))
            except snapshot.UnknownTableError as error:  # It may be a column's name.
                unknown = error
        self._warn(texts(finding for taken in snapshots for finding in taken.findings))
        if decoded:
            snapshots = [self._decode(taken, moment).snapshot for taken in snapshots]
        with sql.explaining_errors(datasets, unknown):
            return sql.query(self._store, snapshots, query)

    def tabulate(self, dataset: str, as_of: Moment = None, **options: Any) -> "Tabulation":
        """Counts, sums, means or rates. `options` are those of `ingest tabulate`."""
        from ingest.analysis import engine
        from ingest.analysis.question import Question

        return engine.tabulate(self._store, dataset, Question.of(**options), _moment(as_of))

    def schema(self, dataset: str, decoded: bool = False) -> list[schema_changes.ColumnHistory]:
        """Each column, with its spellings and types and the periods that have them."""
        taken = self._snapshot(dataset)
        return schema_changes.describe(self._decode(taken, None).snapshot if decoded else taken)

    def codes(
        self,
        dataset: str,
        column: str | None = None,
        *,
        grouping: str | None = None,
        as_of: Moment = None,
    ) -> "DatasetCodes | CodeList":
        """Each column's description and labelled share, or one column's codes and labels."""
        from ingest.decoding import report
        from ingest.lake.query.sql import explaining_errors

        if grouping is not None and column is None:
            raise UsageError("A grouping is a table of one column. Name that column too.")
        moment = _moment(as_of)
        table = self._decode(self._snapshot(dataset, moment), moment)
        with explaining_errors():
            if column is None:
                return report.of_dataset(self._store, table)
            return report.of_column(self._store, table, column, grouping)

    def view(self, dataset: str) -> str:
        """A CREATE VIEW over today's files, for a DuckDB of your own."""
        return duckdb_view.create_view(self.location, self._snapshot(dataset))

    def export(
        self, dataset: str, to: str | os.PathLike[str], as_of: Moment = None, decoded: bool = False
    ) -> dict[str, Any]:
        """Copy a dataset into the new folder `to`. Returns what its provenance file says."""
        moment = _moment(as_of)
        taken = self._snapshot(dataset, moment)
        if decoded:
            from ingest.decoding.export import export as export_decoded

            table = self._decode(taken, moment)
            return export_decoded(self._store, table, moment or datetime.now(UTC), Path(to))
        return export.export(self._store, taken, moment or datetime.now(UTC), Path(to))

    def ls(self, dataset: str | None = None) -> "list[Listed]":
        """What is published, one entry for each file of the origin."""
        return [file for units in self._catalogs(dataset) for file in history.files(units)]

    def history(self, dataset: str | None = None) -> "list[ListedVersion]":
        """Every version that was ever published, oldest first."""
        versions = (one for units in self._catalogs(dataset) for one in history.versions(units))
        return sorted(versions, key=lambda version: version.published_at)

    def coverage(self, dataset: str | None = None, days: float = 7) -> "list[Coverage]":
        """One report for each dataset, with the changes of the last `days`."""
        _check_ranges(days=days)
        return coverage.coverage(self.location, dataset, days)

    def changes(
        self, dataset: str | None = None, after: str | None = None, limit: int | None = None
    ) -> "Changes":
        """The units that changed since the answer whose cursor is `after`, and the next cursor."""
        found = changes.changes(self._store, dataset, after, limit)
        if found.reset:
            self._warn(
                [
                    "The cursor covers changes that this lake does not have, as after a restore "
                    "from a backup. Every unit is listed again. Drop any other that you hold."
                ]
            )
        return found

    def push(
        self,
        dataset: str,
        target: str,
        table: str | None = None,
        where: str | None = None,
        columns: str | Sequence[str] | None = None,
        decoded: bool = False,
        **options: Any,
    ) -> "PushReport":
        """Make a PostgreSQL or Delta table equal to the dataset, moving only what differs.

        `options` are the other flags of `ingest push`.
        """
        from ingest.delivery.push import push
        from ingest.delivery.request import PushRequest

        if isinstance(columns, str):
            columns = [name.strip() for name in columns.split(",")]
        chosen = None if columns is None else tuple(columns)
        request = PushRequest(
            target=target, table=table, where=where, columns=chosen, decoded=decoded, **options
        )
        report = push(self._store, dataset, request)
        self._warn(report.warnings)
        return report

    def accept(self, dataset: str, units: str | Sequence[str] | None = None) -> "JobReport":
        """Publish the held versions that `units` name, or all. It covers exactly the held bytes."""
        from ingest.mirror import acceptance
        from ingest.runner.run import run

        named = [units] if isinstance(units, str) else units
        if named is not None and not named:
            raise UsageError("`units` is empty. Leave it out to accept every held unit.")
        return run(**acceptance.accept(self.location, dataset, named or ()))

    def verify(self, dataset: str | None = None) -> "VerifyReport":
        """Read every object and check it against its manifest. A problem raises nothing."""
        return verify.verify(self._store, dataset)

    def remove(
        self, dataset: str, sources: str | Sequence[str] | None = None, *, dry_run: bool = False
    ) -> list[RetiredUnit]:
        """Retire the units that `sources` name or, if it is None, the whole dataset."""
        named = [sources] if isinstance(sources, str) else sources
        if named is not None and not named:
            raise UsageError("`sources` is empty. Leave it out to retire the whole dataset.")
        units = remove.choose(self._store, dataset, named or (), _covers)
        if not dry_run:
            remove.retire(self._store, units)
        return [
            RetiredUnit(name=unit.name, source=unit.source, outputs=tuple(sorted(unit.data_keys)))
            for unit in units
        ]

    def gc(
        self,
        *,
        keep_versions: int | None = None,
        keep_days: float | None = None,
        purge_dropped: bool = False,
        purge_secrets: bool = False,
        grace_hours: float = 24,
        dry_run: bool = False,
    ) -> "Collected":
        """Remove orphans, and the past versions that no rule keeps. By default all are kept."""
        _check_ranges(keep_versions=keep_versions, keep_days=keep_days, grace_hours=grace_hours)
        retention = gc.Retention(
            versions=keep_versions,
            days=keep_days,
            purge_dropped=purge_dropped,
            purge_secrets=purge_secrets,
            grace=timedelta(hours=grace_hours),
        )
        return gc.collect(self._store, retention, dry_run)

    def rebuild(self, dataset: str | None = None, **options: Any) -> "JobReport":
        """Convert again from the originals. `options` are those of `ingest.run`."""
        from ingest.runner.run import run

        return run([], self.location, rebuild=True, dataset=dataset, **options)

    def _snapshot(self, dataset: str, moment: datetime | None = None) -> snapshot.Snapshot:
        taken = snapshot.taker(self._store, self.datasets(), moment)(dataset)
        self._warn(taken.warnings)
        return taken

    def _decode(self, taken: snapshot.Snapshot, moment: datetime | None) -> "DecodedTable":
        from ingest.decoding.table import DecodedTable

        table = DecodedTable(self._store, taken, moment)
        self._warn(texts(table.findings))
        return table

    def _catalogs(self, dataset: str | None) -> list[catalog.Catalog]:
        catalogs = [catalog.read(self._store, one) for one in catalog.select(self._store, dataset)]
        for units in catalogs:
            if count := len(units.unreadable) + len(units.damaged):
                damaged = plural(count, "damaged unit")
                self._warn([f"{units.dataset} has {damaged}. Run `ingest verify`."])
        return catalogs

    def _warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            if self._on_warning:
                self._on_warning(message)
            else:
                warnings.warn(message, stacklevel=_outside_this_file())


def _outside_this_file() -> int:
    """The `stacklevel` of the line that called a method of `Lake`."""
    frames = traceback.walk_stack(sys._getframe(1))
    return next(n for n, (at, _) in enumerate(frames, 1) if at.f_code.co_filename != __file__)


def _moment(as_of: Moment) -> datetime | None:
    return None if as_of is None else snapshot.parse_moment(as_of)


def _check_ranges(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 <= value <= _LARGEST_SETTING:
            raise UsageError(f"{name} must be from 0 to {_LARGEST_SETTING:,}, not {value}.")


def _covers(source: str, unit: UnitState) -> bool:
    if not source.startswith("datasus:"):
        return False
    from ingest.sources.registry import parse_source

    return parse_source(source).covers(unit)
