"""Planning a mirror: list the sources, compare with the lake, and queue what changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from ingest.core.errors import ConflictError, PermanentError, TransientError
from ingest.core.findings import texts
from ingest.core.interfaces import OriginClient, Reply
from ingest.core.model import Entry, Published, RemoteFile, Unit, UnitState
from ingest.core.text import plural
from ingest.core.urls import origin_of, without_signature
from ingest.core.value import replace
from ingest.decoding.catalogue import sources_for
from ingest.mirror.change_detection import ChangeDetector, UnitOutcome
from ingest.mirror.identity import LakeIndex, ListedUnit
from ingest.mirror.planning import Plan
from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import Runtime
from ingest.sources.base import NothingListedError, Source
from ingest.sources.registry import parse_source

# Units are planned this many at a time, so that memory does not grow with the listing.
_BATCH = 500


class _CachingOriginClient:
    """Fourteen SIA groups share one folder of 54,000 files: list it once."""

    def __init__(self, client: OriginClient) -> None:
        self._client = client
        self._list_folder = lru_cache(maxsize=4)(client.list_folder)

    def list_folder(self, url: str) -> list[Entry]:
        return self._list_folder(url)

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        return self._client.get(url, secret_headers)

    def get_page(self, url: str, linked_from: str | None = None) -> Reply | None:
        return self._client.get_page(url, linked_from)

    def stat(self, file: RemoteFile) -> RemoteFile:
        return self._client.stat(file)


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
        self._retry_state = retry_state
        self._lake_writer = runtime.lake_writer(request.to)
        self._detector = ChangeDetector(runtime, request)
        self._index = LakeIndex(self._lake_writer, request)
        self._answered: list[Source] = []
        self._already_forced = already_forced

    def run(self) -> None:
        listing = self._list()
        while batch := list(islice(listing, _BATCH)):
            self._plan_units(self._index.match(batch))
            self._plan.flush()
        self._note_absences()
        self._plan.warnings += [
            line
            for source in self._answered
            for line in (*source.warnings, *texts(source.findings))
        ]
        self._plan.warnings += self._index.warnings

    def _list(self) -> Iterator[ListedUnit]:
        request = self._request
        client = _CachingOriginClient(self._runtime.client(request))
        code_tables: dict[str, None] = {}
        for source in map(parse_source, request.sources):
            try:
                for unit in source.units(client, self._runtime.settings, request.restricted):
                    if request.decoded:
                        code_tables.update(dict.fromkeys(sources_for(unit.id)))
                    yield ListedUnit(source, unit)
            except (TransientError, PermanentError) as error:
                if self._will_retry(error):
                    raise
                uri = without_signature(source.uri)
                self._plan.report([FileReport(source=uri, state="failed", error=str(error))])
                if not isinstance(error, NothingListedError):
                    continue
            self._answered.append(source)
        for source in map(parse_source, code_tables):
            yield from self._list_code_tables(source, client)

    def _list_code_tables(self, source: Source, client: OriginClient) -> Iterator[ListedUnit]:
        """The data is published even if the origin lacks these."""
        try:
            for unit in source.units(client, self._runtime.settings, self._request.restricted):
                yield ListedUnit(source, unit, is_named=False)
        except (TransientError, PermanentError) as error:
            if self._will_retry(error):
                raise
            self._plan.warnings.append(
                f"{error} Its labels are null, unless the lake has an earlier copy of it."
            )

    def _will_retry(self, error: Exception) -> bool:
        return self._retry_state.delay_after(error) is not None

    def _plan_units(self, units: Sequence[Unit]) -> None:
        states = [self._index.state_of(unit) for unit in units]
        if any(file.stamp is None for unit in units for file in unit.files):
            # Each of these may cost a request to its origin.
            with ThreadPoolExecutor(self._runtime.settings.host_connections) as pool:
                decided = list(pool.map(self._decide, units, states))
        else:
            decided = list(map(self._decide, units, states))
        for (unit, outcome), state in zip(decided, states, strict=True):
            if outcome:
                self._plan.settle(unit, outcome)
            else:
                self._plan.queue(
                    unit,
                    origin_of(unit.files[0].url),
                    planned_commit=state.published.commit if state and state.published else None,
                    force=self._is_forced(unit),
                    dropped_columns=self._index.dropped_columns(unit),
                )

    def _decide(self, unit: Unit, state: UnitState | None) -> tuple[Unit, UnitOutcome | None]:
        outcome = self._detector.reject(unit, state)
        if not outcome and not self._is_forced(unit):
            outcome = self._detector.is_unchanged(unit, state)
            if outcome and outcome.published and not self._request.dry_run:
                self._remember_twins(unit, outcome.published)
        if not outcome and self._request.dry_run:
            sized = tuple(self._detector.stamped(file) for file in unit.files)
            return replace(unit, files=sized), UnitOutcome("planned")
        return unit, outcome

    def _remember_twins(self, unit: Unit, published: Published) -> None:
        """An unchanged file is not fetched, but the lake must learn its new id or twins."""
        now, before = unit.files[0], published.files[0]
        if now.twins == before.twins and unit.id.endswith(now.resource_id or ""):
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

    def _note_absences(self) -> None:
        """What the origin no longer lists is kept, and the lake records since when."""
        gone = {
            (dataset, state.unit_id): state
            for source in self._answered
            for dataset, state in self._index.unlisted(source)
        }
        for (dataset, unit_id), state in gone.items():
            if not state.missing_since and not self._request.dry_run:
                self._lake_writer.mark_missing(dataset, unit_id)
        if kept := sum(state.published is not None for state in gone.values()):
            self._plan.warnings.append(
                f"The origin no longer lists {plural(kept, 'unit')} of the lake. Nothing was "
                "deleted; `ingest coverage` shows what is missing and since when."
            )
