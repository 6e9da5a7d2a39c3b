"""The morning report: how fresh each dataset is, where it has holes, and what changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Literal

from ingest.core.findings import Finding, Findings, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.core.urls import without_signature
from ingest.core.value import Value, replace
from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.metadata.opening import open_existing
from ingest.lake.reports import doubles, holds
from ingest.lake.reports.schema_changes import spans

Status = Literal["published", "preliminary", "missing", "held", "failed", "damaged", "hole", "late"]

ALL_STATES = "all"
_MOST_NOTES = 200

_WORST_LAST: tuple[Status, ...] = (
    "published",
    "preliminary",
    "missing",
    "held",
    "failed",
    "damaged",
)
_PERIOD = re.compile(r"([0-9]{4})(?:-(0[1-9]|1[0-2]))?")


class Cell(Value):
    """A `hole` lies between a state's first and last periods, and `late` after its last."""

    state: str
    period: str
    status: Status
    rows: int = 0


class Trouble(Value):
    """`reason` is the text of its `findings`. `accept` names a hold to `Lake.accept`."""

    name: str
    source: str
    unit_id: str | None = None
    is_published: bool = False
    since: datetime | None = None
    reason: str | None = None
    findings: Findings = ()
    accept: str | None = None
    state: str | None = None
    period: str | None = None


class Change(Value):
    name: str
    at: datetime
    kind: Literal["new", "replaced", "retired"]
    rows: int
    row_delta: int
    columns_added: tuple[str, ...] = ()
    columns_lost: tuple[str, ...] = ()
    state: str | None = None
    period: str | None = None


class StoredFilter(Value):
    """How many units were stored with only these rows and columns."""

    keep_rows: str | None
    keep_columns: tuple[str, ...]
    units: int


class Coverage(Value):
    """`cells` fill a grid of `states` by `periods`. A state has none before its first period.

    `notes` name the holes, and then give the notes of the newest current versions.
    """

    dataset: str
    units: int
    rows: int
    bytes: int
    last_published: datetime | None
    newest_period: str | None
    states: tuple[str, ...]
    periods: tuple[str, ...]
    cells: tuple[Cell, ...]
    holes: tuple[Cell, ...]
    held: tuple[Trouble, ...]
    failed: tuple[Trouble, ...]
    doubled: tuple[Trouble, ...]
    missing: tuple[Trouble, ...]
    damaged: tuple[Trouble, ...]
    changes: tuple[Change, ...]
    notes: tuple[Finding, ...] = ()
    filters: tuple[StoredFilter, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        troubles = (*self.held, *self.failed, *self.doubled)
        return [*(each for trouble in troubles for each in trouble.findings), *self.notes]


def coverage(location: str, dataset: str | None = None, days: float = 7) -> list[Coverage]:
    """One report per dataset, with the changes of the last `days`, newest first."""
    store = open_existing(location)
    since = datetime.now(UTC) - timedelta(days=days)
    return [
        _report(catalog.read(store, name), store.location, since)
        for name in catalog.select(store, dataset)
    ]


def _report(units: Catalog, location: str, since: datetime) -> Coverage:
    manifests = units.manifests
    current = [manifest.current for manifest in manifests if manifest.current]
    filled = _filled_cells(units)
    newest = max((m.period for m in manifests if m.period and m.current), default=None)
    cells = sorted(
        [*filled, *_empty_cells(filled, newest)], key=lambda cell: (cell.state, cell.period)
    )
    changes = [change for manifest in manifests for change in _changes(manifest, units, since)]
    filters = _filters(current)
    return Coverage(
        dataset=units.dataset,
        units=len(current),
        rows=sum(version.rows for version in current),
        bytes=sum(output.bytes for version in current for output in version.outputs),
        last_published=max((version.published_at for version in current), default=None),
        newest_period=newest,
        states=tuple(sorted({cell.state for cell in cells})),
        periods=tuple(sorted({cell.period for cell in cells})),
        cells=tuple(cells),
        holes=tuple(cell for cell in cells if cell.status == "hole"),
        held=tuple(_held(m, location) for m in manifests if m.hold),
        failed=tuple(
            _trouble(m, m.failure.since, doubt("failed", m.failure.reason))
            for m in manifests
            if m.failure
        ),
        doubled=tuple(
            _trouble(one.extra, one.since, one.finding) for one in doubles.find(units, location)
        ),
        missing=tuple(
            _trouble(m, m.missing_since) for m in manifests if m.missing_since and m.current
        ),
        damaged=(
            *(_trouble(m) for m in manifests if m.unit_id in units.damaged),
            *(Trouble(name=key, source="", reason="unreadable") for key in units.unreadable),
        ),
        changes=tuple(sorted(changes, key=lambda change: change.at, reverse=True)),
        filters=tuple(
            StoredFilter(keep_rows=each.keep_rows, keep_columns=each.keep_columns, units=count)
            for each, count in filters
        ),
        notes=(
            *_holes(cells),
            *(_filter_note(*each) for each in filters),
            *islice(_stored_notes(current), _MOST_NOTES),
        ),
    )


def _trouble(unit: Manifest, since: datetime | None = None, *findings: Finding) -> Trouble:
    return Trouble(
        name=unit.name,
        source=without_signature(unit.source),
        unit_id=without_signature(unit.unit_id),
        is_published=unit.current is not None,
        since=since,
        reason=" ".join(finding.text for finding in findings) or None,
        findings=findings,
        state=unit.partitions.get("state"),
        period=unit.period,
    )


def _held(unit: Manifest, location: str) -> Trouble:
    hold, place = unit.hold, (location, unit.dataset, unit.name)
    assert hold
    return replace(
        _trouble(unit, hold.since, *holds.findings_of(hold, *place)),
        reason=holds.text_of(hold, *place),
        accept=f"{unit.name}@{hold.fingerprint}" if holds.is_acceptable(hold) else None,
    )


def _holes(cells: Sequence[Cell]) -> Iterator[Finding]:
    periods = sorted({cell.period for cell in cells})
    holes = defaultdict(set)
    for cell in cells:
        if cell.status == "hole":
            holes[cell.state].add(cell.period)
    for state, lacking in holes.items():
        subject = "The dataset" if state == ALL_STATES else state
        yield note("hole", f"{subject} has holes: {', '.join(spans(periods, lacking))}.")


def _filters(versions: Sequence[Version]) -> list[tuple[ConvertOptions, int]]:
    filtered = (version.options for version in versions if version.options.is_filtered)
    counts = Counter((each.keep_rows, each.keep_columns) for each in filtered)
    return [
        (ConvertOptions(keep_rows=rows, keep_columns=columns), count)
        for (rows, columns), count in counts.items()
    ]


def _filter_note(options: ConvertOptions, count: int) -> Finding:
    kept = [f"the rows where {options.keep_rows}"] * bool(options.keep_rows)
    kept += [f"the columns {', '.join(options.keep_columns)}"] * bool(options.keep_columns)
    return note("filtered", f"Of {plural(count, 'unit')}, the lake has only {', and '.join(kept)}.")


def _stored_notes(versions: Sequence[Version]) -> Iterator[Finding]:
    for version in sorted(versions, key=lambda version: version.published_at, reverse=True):
        yield from version.review.findings


def _status(manifest: Manifest, damaged: Collection[str]) -> Status | None:
    if manifest.unit_id in damaged:
        return "damaged"
    if manifest.failure:
        return "failed"
    if manifest.hold:
        return "held"
    if not manifest.current:
        return None
    if manifest.missing_since:
        return "missing"
    return "preliminary" if manifest.current.restamped().release == "preliminary" else "published"


def _filled_cells(units: Catalog) -> list[Cell]:
    found = defaultdict(list)
    for manifest in units.manifests:
        status = _status(manifest, units.damaged)
        if status and manifest.period:
            rows = manifest.current.rows if manifest.current else 0
            state = manifest.partitions.get("state", ALL_STATES)
            found[state, manifest.period].append((status, rows))
    return [
        Cell(
            state=state,
            period=period,
            status=max((status for status, _ in pairs), key=_WORST_LAST.index),
            rows=sum(rows for _, rows in pairs),
        )
        for (state, period), pairs in found.items()
    ]


def _empty_cells(filled: list[Cell], newest: str | None) -> Iterator[Cell]:
    """A state is late only for a period that another one has published."""
    by_state = defaultdict(set)
    for cell in filled:
        if _PERIOD.fullmatch(cell.period):
            by_state[cell.state].add(cell.period)
    every = sorted({period for periods in by_state.values() for period in periods})
    expected = list(_periods_through(every))
    for state, periods in by_state.items():
        first, last = min(periods), max(periods)
        covered = periods | {period[:4] for period in periods}
        for period in expected:
            if period > first and period not in covered and period[:4] not in periods:
                if period < last:
                    yield Cell(state=state, period=period, status="hole")
                elif newest and period <= newest:
                    yield Cell(state=state, period=period, status="late")


def _periods_through(known: list[str]) -> Iterator[str]:
    """Every period from the first to the last. A year is monthly if it, or the last known, was."""
    years = {int(period[:4]): len(period) > 4 for period in known}
    is_monthly = False
    for year in range(min(years, default=0), max(years, default=-1) + 1):
        is_monthly = years.get(year, is_monthly)
        periods = [f"{year}-{month:02}" for month in range(1, 13)] if is_monthly else [str(year)]
        yield from (period for period in periods if period <= known[-1])


def _changes(manifest: Manifest, units: Catalog, since: datetime) -> Iterator[Change]:
    def columns(version: Version) -> dict[str, str]:
        schemas = (units.schemas[output.schema_id] for output in version.outputs)
        return {name.casefold(): name for schema in schemas for name, _ in schema}

    state, before = manifest.partitions.get("state"), None
    change = partial(Change, name=manifest.name, state=state, period=manifest.period)
    for version in manifest.versions:
        rows = version.rows
        if version.published_at >= since:
            old, new = columns(before or version), columns(version)
            yield change(
                at=version.published_at,
                kind="replaced" if before else "new",
                rows=rows,
                row_delta=rows - (before.rows if before else 0),
                columns_added=tuple(name for key, name in new.items() if key not in old),
                columns_lost=tuple(name for key, name in old.items() if key not in new),
            )
        if version.retired_at and version.retired_at >= since:
            yield change(at=version.retired_at, kind="retired", rows=0, row_delta=-rows)
        before = None if version.retired_at else version
