"""Planning a mirror: compare the listing with the lake, and queue what changed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from ingest.core.errors import ConflictError
from ingest.core.findings import note, settled
from ingest.core.model import Published, Unit, UnitState
from ingest.core.text import plural
from ingest.core.urls import origin_of
from ingest.core.value import replace
from ingest.lake.storage.object_keys import raw_key
from ingest.mirror import copies
from ingest.mirror.change_detection import ChangeDetector, is_troubled
from ingest.mirror.family import Family, Listed, has_left
from ingest.mirror.identity import LakeIndex
from ingest.mirror.leftovers import settle_doubles
from ingest.mirror.listing import JobListing
from ingest.mirror.outcome import UnitOutcome
from ingest.mirror.planning import Plan
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.work import Rebuilding
from ingest.sources.base import Source

# Units are planned this many at a time, so that memory does not grow with the listing.
_BATCH = 500


class MirrorPlanner:
    def __init__(
        self,
        plan: Plan,
        request: JobRequest,
        runtime: Runtime,
        retry_state: RetryState,
        already_forced: Collection[str] = (),
    ) -> None:
        """`already_forced` are the URLs that an earlier try of a forced job has published."""
        self._plan = plan
        self._request = request
        self._runtime = runtime
        self._listing = JobListing(plan, request, runtime, retry_state)
        self._lake_writer = runtime.lake_writer(request.to)
        self._detector = ChangeDetector(runtime, request)
        self._index = LakeIndex(self._lake_writer, request)
        self._maybe_renamed: set[tuple[str, str]] = set()
        self._already_forced = already_forced

    def run(self) -> None:
        listing = self._listing.units()
        waiting: dict[str, list[Listed]] = defaultdict(list)
        while batch := list(islice(listing, _BATCH)):
            alone: list[Listed] = []
            for unit, state in self._index.match(batch):
                unit = self._with_stored_filter(unit, state)
                # What may have relatives waits until all that the origin has is known.
                (alone if _is_alone(unit) else waiting[unit.dataset]).append((unit, state))
            self._plan_units(alone, Family())
        gone = self._note_absences()
        for dataset, listed in waiting.items():
            self._plan_family(dataset, listed, gone[dataset])
        kept = {(d, unit) for d in gone for unit, state in gone[d].items() if state.published}
        if count := len(kept - self._maybe_renamed):
            cause = (
                f"The origin no longer lists {plural(count, 'unit')} of the lake. Nothing was "
                "deleted; `ingest coverage` shows what is missing and since when."
            )
            self._plan.findings.append(note("left-origin", cause))
        for source in self._listing.answered:
            self._plan.findings += settled(
                source.findings, self._request.allow, "It is allowed by --allow."
            )
        for dataset, ids in self._index.listed.items():
            if units := self._index.catalog(dataset):
                # It was read before this listing, which may have brought a unit back.
                units.manifests = [
                    replace(m, missing_since=None) if m.missing_since and m.unit_id in ids else m
                    for m in units.manifests
                ]
                job = self._plan.job
                self._plan.findings += settle_doubles(units, self._request, self._runtime, job)

    def _plan_family(self, dataset: str, listed: Sequence[Listed], gone: Collection[str]) -> None:
        """Wholes go before their parts, and dated files before their aliases."""
        units = self._index.catalog(dataset)
        family = Family(listed, () if self._request.keep_editions or not units else units.manifests)
        family.find_gone(gone, lambda old: has_left(old, self._runtime, self._request))
        for is_part in (False, True):
            turn = (each for each in listed if (each[0].id in family.containers) == is_part)
            while batch := list(islice(turn, _BATCH)):
                self._plan_units(batch, family)

    def _plan_units(self, listed: Sequence[Listed], family: Family) -> None:
        def decide(each: Listed) -> tuple[Unit, UnitOutcome | None]:
            return self._decide(*each, family.commits_around(each[0]))

        if any(file.stamp is None for unit, _ in listed for file in unit.files):
            # Each of these may cost a request to its origin.
            with ThreadPoolExecutor(self._runtime.settings.host_connections) as pool:
                decided = list(pool.map(decide, listed))
        else:
            decided = list(map(decide, listed))
        for (unit, outcome), (_, state) in zip(decided, listed, strict=True):
            if outcome:
                self._plan.settle(unit, outcome)
                continue
            published = state.published if state else None
            predecessors = () if published else family.predecessors(unit)
            self._maybe_renamed |= {(unit.dataset, old.unit_id) for old in predecessors[:1]}
            self._plan.queue(
                unit,
                origin_of(unit.files[0].url),
                family.queue(unit),
                planned_commit=published.commit if published else None,
                force=self._is_forced(unit),
                dropped_columns=self._index.dropped_columns(unit),
                predecessors=predecessors,
                rebuilding=self._refiltering(unit, state),
                containers=tuple(family.containers.get(unit.id, ())),
            )
        self._plan.flush()

    def _decide(
        self, unit: Unit, state: UnitState | None, containers: tuple[str, ...] | None
    ) -> tuple[Unit, UnitOutcome | None]:
        outcome = self._detector.reject(unit, state)
        if not outcome and not self._is_forced(unit):
            outcome = self._detector.is_unchanged(unit, state, containers)
            if outcome and outcome.published and not self._request.dry_run:
                self._remember_twins(unit, outcome.published)
        if not outcome and self._request.dry_run:
            sized = tuple(self._detector.stamped(file) for file in unit.files)
            return replace(unit, files=sized), UnitOutcome("planned")
        return unit, outcome

    def _with_stored_filter(self, unit: Unit, state: UnitState | None) -> Unit:
        stored = state.published.options if state and state.published else None
        if not (self._request.keeps_filters and stored and stored.is_filtered):
            return unit
        return replace(unit, options=self._request.convert_options().with_filters_of(stored))

    def _refiltering(self, unit: Unit, state: UnitState | None) -> Rebuilding | None:
        """A new filter needs no download, if the lake has the originals of an unchanged file."""
        options = unit.options or self._request.convert_options()
        if not (state and (old := state.published)) or self._request.force or is_troubled(state):
            return None
        if options == old.options or options.with_filters_of(old.options) != old.options:
            return None
        as_before = self._detector.is_unchanged(replace(unit, options=old.options), state)
        if as_before and all(self._lake_writer.store.stat(raw_key(f.sha256)) for f in old.files):
            return Rebuilding(files=old.files, options=options)
        return None

    def _remember_twins(self, unit: Unit, published: Published) -> None:
        """An unchanged file is not fetched, but the lake must learn its new id or twins."""
        now, before = unit.files[0], published.files[0]
        if now.twins == before.twins and (unit.listed_as or unit.id).endswith(
            now.resource_id or ""
        ):
            return
        file = replace(before, resource_id=now.resource_id, twins=now.twins)
        if (
            file != before
            and (precondition := self._lake_writer.observe(unit)).published == published
        ):
            with suppress(ConflictError):  # The other writer has recorded them.
                self._lake_writer.restamp(unit, precondition, [file, *published.files[1:]])

    def _is_forced(self, unit: Unit) -> bool:
        return self._request.force and unit.files[0].url not in self._already_forced

    def _note_absences(self) -> Mapping[str, dict[str, UnitState]]:
        """What the origin no longer lists is kept, and the lake records since when."""
        gone: dict[str, dict[str, UnitState]] = defaultdict(dict)
        for source in self._listing.answered:
            if source.may_lag:
                self._keep_unlisted(source)
                continue
            for dataset, state in self._index.unlisted(source):
                if state.unit_id in gone[dataset]:
                    continue
                gone[dataset][state.unit_id] = state
                if not state.missing_since and not self._request.dry_run:
                    self._lake_writer.mark_missing(dataset, state.unit_id)
        return gone

    def _keep_unlisted(self, source: Source) -> None:
        """A unit that a copy lacks is still a part of its source, as the lake has it."""
        request, lake = self._request, self._lake_writer.store.location
        kept, own_options = [], self._listing.options.get(source)
        for dataset, state in list(self._index.unlisted(source)):
            known = state.published or state.hold
            manifest = self._lake_writer.manifest(dataset, state.unit_id)
            if state.missing_since or not (known and manifest):
                continue
            unit = manifest.unit(known.files or (state.hold.listed if state.hold else ()))
            unit = self._with_stored_filter(replace(unit, options=own_options), state)
            options = unit.options or request.convert_options()
            self._plan.settle(unit, copies.keep_stored(unit, state, options, request.force, lake))
            self._index.listed[dataset].add(unit.id)
            kept.append(unit.id)
        source.complete_with(kept)


def _is_alone(unit: Unit) -> bool:
    """A source that gives a state and a year has one unit for each, and very many of them."""
    return {"state", "year"} <= unit.partitions.keys() and "://" not in unit.id
