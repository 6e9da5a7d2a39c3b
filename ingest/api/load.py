"""`ingest.load`: from a source to its rows in one call."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime

from platformdirs import user_data_path

from ingest.api.progress import progress_line
from ingest.core.conditions import left_out
from ingest.core.errors import IngestError, PermanentError, UnreachableError, UsageError
from ingest.core.findings import about, doubts, note, texts
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.model import AddressPolicy
from ingest.core.settings import load_settings
from ingest.core.text import plural, some_of
from ingest.decoding.table import DecodedTable
from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.metadata.opening import open_existing
from ingest.lake.query import snapshot, sql
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.gaps import FILTERED
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.query.text_types import typed
from ingest.lake.storage.base import Store
from ingest.mirror.report import JobReport
from ingest.runner.run import run_jobs
from ingest.service.client import request_of
from ingest.sources.base import Source
from ingest.sources.datasus.absences import absent
from ingest.sources.datasus.catalogue import NATIONAL
from ingest.sources.datasus.names import Slice
from ingest.sources.datasus.references import references
from ingest.sources.datasus.source import DatasusSource
from ingest.sources.registry import parse_source
from ingest.sources.template import TemplateSource
from ingest.sources.template_fields import expand
from ingest.transfer.network import Network

_PROBLEMS_SHOWN = 5


def load(
    source: str | os.PathLike[str],
    to: str | os.PathLike[str] | None = None,
    columns: Sequence[str] | None = None,
    decoded: bool = False,
) -> sql.Relation:
    """Mirror what the lake lacks of `source`, and give just its rows as a DuckDB relation.

    The lake is in the user's data folder unless `to` is given. If the origin cannot be reached,
    the lake answers, with a warning. Any doubt about the rows raises an IngestError.
    Text of a format that declares no types, such as CSV, gets the type that all its values fit.
    With `decoded`, the code tables are mirrored too, and the rows have the decoded columns.
    """
    selection = _select_list(columns)
    store, taken = mirrored(source, to, decoded)
    names = [columns] if isinstance(columns, str) else columns
    table = DecodedTable(store, taken) if decoded else None
    _refuse_filtered(taken, table, names)
    taken = typed(store, table.snapshot if table else taken, names)
    _refuse_part(taken.dataset, texts(doubts(taken.findings)))
    for warning in texts(one for one in taken.findings if one.code != FILTERED):
        warnings.warn(warning, stacklevel=2)
    with sql.explaining_errors():
        return sql.query(store, [taken], f"SELECT {selection} FROM {identifier(taken.dataset)}")


def mirrored(
    source: str | os.PathLike[str], to: str | os.PathLike[str] | None, decoded: bool
) -> tuple[Store, Snapshot]:
    """The source's units once they are in the lake. Any doubt about them raises."""
    parsed = parse_source(os.fspath(source))
    location = os.fspath(user_data_path("ingest") / "lake" if to is None else to)
    try:
        _check_reachable(parsed)
    except UnreachableError as error:
        store, taken = _from_lake(parsed, location, error)
    else:
        brought = references().keys() - parsed.datasets() if decoded else ()
        store, taken = _from_job(_mirror(parsed.uri, location, decoded), location, brought)
    _refuse_part(parsed.uri, texts(doubts(taken.findings)))
    return store, taken


def _select_list(columns: Sequence[str] | None) -> str:
    if columns is None:
        return "*"
    if not columns or not all(columns):
        raise UsageError("`columns` names no column. Leave it out to get all of them.")
    return ", ".join(map(identifier, [columns] if isinstance(columns, str) else columns))


def _refuse_filtered(
    taken: Snapshot, table: DecodedTable | None, columns: Sequence[str] | None
) -> None:
    added = {name.casefold() for name in MergedSchema(taken).constant_types}
    named = [name for name in columns or () if name.casefold() not in added]
    for data_file in taken.files:
        own = [one for name in named for one in (table and table.inputs(name, data_file)) or [name]]
        if kept := left_out(data_file.version.options, columns=own if columns else None):
            raise PermanentError(
                f"{data_file.manifest.source} was not loaded, because the lake keeps {kept} of it. "
                "Query that part with `Lake.sql`, name kept columns in `columns`, or load the "
                "whole into another lake with `to`."
            )


def _check_reachable(source: Source) -> None:
    """Ask once, since a job would retry for minutes. Any other error is left to the job."""
    if source.is_local:
        return
    settings, policy = load_settings(), AddressPolicy()
    try:
        with closing(Network(settings, UnlimitedSlots())) as network:
            unit = next(source.units(network.client(policy), settings, False), None)
            # A plain URL is listed without a request.
            for file in unit.files if unit else ():
                if file.stamp is None and file.portal is None:
                    network.stat(file, policy)
    except UnreachableError:
        raise
    except IngestError:
        return


def _mirror(source: str, location: str, decoded: bool) -> JobReport:
    request = request_of(source, location, {"decoded": decoded, "keeps_filters": True})
    with progress_line() as watch:
        (job,) = run_jobs([request], watch=watch)
    return job.status()


def _from_job(report: JobReport, location: str, brought: Iterable[str]) -> tuple[Store, Snapshot]:
    """The units that the job found at the origin, less the code tables that it `brought` along."""
    name = report.sources[0]
    _refuse_part(
        name,
        [
            f"{f.source} ({f.state}): {f.error}"
            for f in report.files
            if f.state in ("failed", "held")
        ],
    )
    if report.state != "succeeded":
        raise PermanentError(f"{name} was not loaded: {report.error or report.state}.")
    code_tables = tuple(f"{name}/" for name in brought)
    files = [f for f in report.files if not any(key.startswith(code_tables) for key in f.outputs)]
    keys = {key for file in files if file.state != "skipped" for key in file.outputs}
    if not keys:
        reasons = [text for file in report.files for text in (file.error, *file.warnings) if text]
        raise PermanentError(" ".join([f"{name} holds no table.", *reasons[:1]]))
    store = open_existing(location)
    datasets = [d for d in catalog.datasets(store) if any(key.startswith(f"{d}/") for key in keys)]
    units = _choose(store, datasets, lambda unit: not keys.isdisjoint(unit.data_keys))
    taken = snapshot.of_units(store, units)
    if lost := keys.difference(*(unit.data_keys for unit in units.manifests)):
        raise PermanentError(f"{min(lost)} was removed from the lake just now. Load {name} again.")
    taken.findings += report.findings
    for file in files:
        if file.state != "skipped":
            taken.findings += about(file.source, file.findings)
    return store, taken


def _from_lake(source: Source, location: str, cause: UnreachableError) -> tuple[Store, Snapshot]:
    """The units that the origin had when it was last listed."""
    nothing = UnreachableError(f"{cause} The lake {location} has no copy of {source.uri}.")
    try:
        store = open_existing(location)
    except UsageError as error:
        raise nothing from error
    # A unit that was also mirrored under another dataset's name is taken from its usual one.
    datasets = sorted(catalog.datasets(store), key=lambda name: name not in source.datasets())
    if isinstance(source, DatasusSource) and source.query.last:
        stored = _choose(store, datasets, lambda unit: not unit.missing_since)
        source.take_newest_of(unit.unit_id for unit in stored.manifests)
    units = _choose(
        store, datasets, lambda unit: not unit.missing_since and source.covers(unit.state(True))
    )
    _refuse_part(
        source.uri,
        [
            *(f"{unit.name} (held): {unit.hold.reason}" for unit in units.manifests if unit.hold),
            *(f"{u.name} (failed): {u.failure.reason}" for u in units.manifests if u.failure),
        ],
    )
    taken = snapshot.of_units(store, units)
    if not taken.files:
        raise nothing
    published = [unit for unit in units.manifests if unit.current]
    if lacking := never_mirrored(source, published):
        raise UnreachableError(
            f"{cause} The lake {location} has only part of {source.uri}: it lacks "
            f"{some_of(lacking)}. Ask for less, or try again when the origin answers."
        )
    newest = max(data_file.version.published_at for data_file in taken.files)
    offline = (
        "The origin is offline, so these rows come from the lake alone: "
        f"{plural(len(published), 'unit')}, last published on {newest:%Y-%m-%d}. "
        f"The origin may have newer or more files. {cause}"
    )
    taken.findings.append(note("offline", offline))
    for data_file in taken.files:
        taken.findings += about(data_file.manifest.source, data_file.version.review.findings)
    return store, taken


def never_mirrored(source: Source, units: Sequence[Manifest]) -> list[str]:
    """What the source itself names and the units lack. Only a listing could tell of a folder."""
    stored = [unit.partitions for unit in units]
    if isinstance(source, TemplateSource):
        known = {frozenset(one.items()) for one in stored}
        return [
            " ".join(f"{name}={value}" for name, value in partitions.items())
            for _, partitions in expand(source.uri)
            if frozenset(partitions.items()) not in known
        ]
    if not isinstance(source, DatasusSource):
        return []
    slices = [
        Slice(int(one["year"]), int(one.get("month", 0)), one.get("state", NATIONAL))
        for one in stored
    ]
    periods, today = {one.period for one in slices}, datetime.now(UTC).date()
    query = source.query
    if query.group.monthly:  # By now the origin has every month of an old year.
        old = (year for year in query.named_years if year < today.year - 1)
        periods |= {(year, month) for year in old for month in (1, 12)}
    if not query.years:  # Each state must then have what any other has.
        query = query._replace(years=frozenset(one.year for one in slices))
    return [
        name
        for place in sorted(query.places)
        for name in absent(query._replace(places=frozenset([place])), slices, periods, today)
    ]


def _choose(store: Store, datasets: Iterable[str], is_named: Callable[[Manifest], bool]) -> Catalog:
    """The named units as one dataset, since a source may span several. Each is taken once."""
    chosen = Catalog("source")
    for dataset in datasets:
        units = catalog.read(store, dataset)
        known = {unit.unit_id for unit in chosen.manifests}
        if named := [u for u in units.manifests if u.unit_id not in known and is_named(u)]:
            chosen.dataset = chosen.dataset if chosen.manifests else dataset
            chosen.manifests += named
            chosen.schemas |= units.schemas
            chosen.unreadable += units.unreadable
    return chosen


def _refuse_part(source: str, problems: Sequence[str]) -> None:
    if problems:
        raise PermanentError(
            f"{source} was not loaded, because its rows may be incomplete, doubled or out of "
            f"date ({plural(len(problems), 'problem')}).\n" + "\n".join(problems[:_PROBLEMS_SHOWN])
        )
