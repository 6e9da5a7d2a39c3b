"""Doubles that are already in the lake: retire a unit if another has all its rows, else report."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile
from operator import itemgetter

from ingest.core.findings import Finding, doubt, note, settled
from ingest.core.model import Overlap
from ingest.core.text import plural
from ingest.core.value import replace
from ingest.lake.maintenance import remove
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports import doubles
from ingest.lake.reports.doubles import described, file_of
from ingest.mirror.overlap import commits_of, is_snapshot, overlap_with
from ingest.mirror.relatives import Editions, Relative, containers, likely_whole
from ingest.mirror.request import JobRequest
from ingest.mirror.rows import RowComparer
from ingest.mirror.runtime import Runtime

_ONE_NIGHT = timedelta(hours=20)
_MOST_SUCCESSORS = 30
_DOUBLES_NAMED = 5

# When a unit came, or got a new version.
_Event = tuple[datetime, Manifest]


def settle_doubles(
    units: Catalog, request: JobRequest, runtime: Runtime, job: str
) -> list[Finding]:
    """Returns findings for the job. Each comparison is recorded, so it is made only once."""
    lake_writer = runtime.lake_writer(request.to)
    findings: list[Finding] = []
    if not request.dry_run:
        with ExitStack() as cleanup:
            mender = _Mender(units, request, runtime, f"{job}/doubles", cleanup)
            findings += mender.run()
        if mender.has_written:
            units = lake_writer.refresh(units.dataset)
    found = doubles.find(units, lake_writer.store.location)
    if request.keep_editions or "doubled" in request.allow:
        for extra in () if request.dry_run else (double.extra for double in found):
            accepted = replace(extra.overlap or Overlap(), accepted=True)
            lake_writer.mark_overlap(units.dataset, extra.unit_id, accepted)
        return findings + settled([each.finding for each in found], ["doubled"], "Both are kept.")
    findings += [double.finding for double in found[:_DOUBLES_NAMED]]
    if (more := len(found) - _DOUBLES_NAMED) > 0:
        cause = f"{units.dataset} has {plural(more, 'more double')}."
        findings.append(doubt("doubled", cause, "`ingest coverage` lists them.", units.dataset))
    return findings


class _Mender:
    def __init__(
        self, units: Catalog, request: JobRequest, runtime: Runtime, tag: str, cleanup: ExitStack
    ) -> None:
        self.has_written = False
        self._request = request
        self._scratch, self._tag, self._cleanup = runtime.scratch, tag, cleanup
        self._lake_writer = runtime.lake_writer(request.to)
        self._current = {
            each.unit_id: each
            for each in units.manifests
            if each.current and each.current.rows and each.unit_id not in units.damaged
        }

    def run(self) -> Iterator[Finding]:
        gone = [unit for unit in self._current.values() if unit.missing_since]
        listed = (unit for unit in self._current.values() if not unit.missing_since)
        members = [Relative(m.listed_as or m.unit_id, m.partitions, file_of(m)) for m in listed]
        by_listed = {unit.listed_as or unit.unit_id: unit for unit in self._current.values()}
        named = containers(members, twins=True)
        for part, wholes in named.items():
            yield from self._compare_with_containers(by_listed[part], map(by_listed.get, wholes))
        folders = defaultdict[Hashable, list[Manifest]](list)
        for member in members:
            if (unit := by_listed[member.id]).unit_id in self._current:
                folders[member.place].append(unit)
        for whole, parts in map(likely_whole, folders.values()):
            if (whole.listed_as or whole.unit_id) not in named:
                self._compare_with_parts(whole, parts)
        for unit in sorted(gone, key=_arrival):
            if not self._request.keep_editions:
                yield from self._compare_with_successors(unit)

    def _compare_with_containers(
        self, unit: Manifest, candidates: Iterable[Manifest | None]
    ) -> Iterator[Finding]:
        wholes = [each for each in candidates if each and each.unit_id in self._current]
        if not self._is_new_question(unit, commits_of(wholes)):
            return
        name = file_of(unit).name
        is_contained, overlap = overlap_with(name, self._rows.of(unit), wholes, self._rows)
        if is_contained:
            overlap = replace(overlap, files=unit.versions[-1].restamped().files)
            yield from overlap.findings
        self._record(unit, overlap, retire=is_contained)

    def _compare_with_parts(self, whole: Manifest, parts: list[Manifest]) -> None:
        """No name shows which of the two a mirror should take, so this only reports."""
        if not self._is_new_question(whole, commits_of(parts)):
            return
        rows, overlap = self._rows, Overlap(compared=commits_of(parts))
        shared = rows.shared(rows.of(whole), [path for each in parts for path in rows.of(each)])
        if shared.is_nearly_all and not shared.may_be_chance:
            cause = (
                f"{described(whole)} has the rows of {len(parts):,} other files such as "
                f"{described(parts[0])}, so {whole.dataset} counts them twice."
            )
            overlap = replace(overlap, findings=(doubt("doubled", cause),))
        self._record(whole, overlap)

    def _compare_with_successors(self, unit: Manifest) -> Iterator[Finding]:
        successors = self._successors(unit)
        compared = tuple(sorted(each.tag for each in successors))
        if not self._is_new_question(unit, compared):
            return
        rows, overlap = self._rows, Overlap(compared=compared)
        shared = rows.shared(rows.of(unit), [path for each in successors for path in rows.of(each)])
        if not shared.is_half or is_snapshot(unit, self._beside(unit), rows):
            self._record(unit, overlap)
            return
        each_shared = [(rows.shared(rows.of(unit), rows.of(each)), each) for each in successors]
        most, heir = max(each_shared, key=lambda pair: (pair[0].is_contained, pair[0].rows))
        is_sure = most.is_contained and rows.is_no_chance(most, rows.of(unit), rows.of(heir))
        if is_sure:
            cause = (
                f"{described(unit)} was retired: it left the origin, and all its rows are in "
                f"{described(heir)}. It stays in history."
            )
            yield note("counted-once", cause)
        else:
            cause = (
                f"{described(unit)} left the origin, and {shared.rows:,} of its {shared.ours:,} "
                f"rows came again in later files such as {described(heir)}, so {unit.dataset} "
                "counts them twice."
            )
            overlap = replace(overlap, findings=(doubt("doubled", cause),))
        self._record(unit, overlap, retire=is_sure)

    def _successors(self, gone: Manifest) -> list[Manifest]:
        """The units of its partition that changed as it left, or came on the first night after."""
        assert gone.missing_since
        partition, since = frozenset(gone.partitions.items()), gone.missing_since
        came, changed = (
            [pair for pair in _from(events[partition], since) if pair[1].unit_id in self._current]
            for events in (self._arrivals, self._changes)
        )
        found = [unit for time, unit in came if time - came[0][0] < _ONE_NIGHT]
        found += [unit for time, unit in changed if time - since < _ONE_NIGHT]
        # A person who accepted a file as `doubled` has said that both are data.
        found = [unit for unit in found if not (unit.overlap and unit.overlap.accepted)]
        return list({unit.unit_id: unit for unit in found if unit is not gone}.values())

    def _beside(self, gone: Manifest) -> list[Manifest]:
        """The editions that the origin listed with it. Its whole is none, nor is a later name."""
        assert gone.missing_since
        editions = [e for e in self._editions.beside(gone) if _arrival(e) < gone.missing_since]
        members = (Relative(m.unit_id, m.partitions, file_of(m)) for m in (gone, *editions))
        wholes = containers(members).get(gone.unit_id, ())
        return [each for each in editions if each.unit_id not in wholes]

    def _is_new_question(self, unit: Manifest, compared: tuple[str, ...]) -> bool:
        overlap = unit.overlap or Overlap()
        if overlap.findings and not compared:  # The other unit has been removed.
            self._record(unit, Overlap())
        return bool(compared) and not overlap.accepted and compared != overlap.compared

    def _record(self, unit: Manifest, overlap: Overlap, retire: bool = False) -> None:
        self.has_written = True
        if retire:
            remove.retire(self._lake_writer.store, [unit])
            del self._current[unit.unit_id]
        self._lake_writer.mark_overlap(unit.dataset, unit.unit_id, overlap)

    @cached_property
    def _arrivals(self) -> dict[Hashable, list[_Event]]:
        return _by_partition((_arrival(unit), unit) for unit in self._current.values())

    @cached_property
    def _changes(self) -> dict[Hashable, list[_Event]]:
        units = self._current.values()
        return _by_partition((v.published_at, unit) for unit in units for v in unit.versions[1:])

    @cached_property
    def _editions(self) -> Editions:
        return Editions(self._current.values())

    @cached_property
    def _rows(self) -> RowComparer:
        folder = self._scratch.new_directory(self._tag)
        self._cleanup.callback(self._scratch.remove, folder, self._tag)
        return RowComparer(self._lake_writer.store, folder)


def _arrival(unit: Manifest) -> datetime:
    """When it got its present file name."""
    name = unit.versions[-1].files[0].name
    same = takewhile(lambda version: version.files[0].name == name, reversed(unit.versions))
    return min(version.published_at for version in same)


def _by_partition(events: Iterable[_Event]) -> dict[Hashable, list[_Event]]:
    found = defaultdict[Hashable, list[_Event]](list)
    for time, unit in sorted(events, key=itemgetter(0)):
        found[frozenset(unit.partitions.items())].append((time, unit))
    return found


def _from(events: list[_Event], time: datetime) -> list[_Event]:
    start = bisect_left(events, time, key=itemgetter(0))
    return events[start : start + _MOST_SUCCESSORS]
