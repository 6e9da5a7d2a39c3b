"""`ingest.sync`: list the sources, compare with the lake, and queue what changed."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from typing import Any

from ingest.errors import IngestError, PermanentError, TransientError, UsageError
from ingest.formats.options import CONVERTER_VERSION
from ingest.interfaces import OriginClient, Reply
from ingest.jobs.connection import BrokerError, LeaseLostError
from ingest.jobs.leasing.planning_lease import PlanLease, Queued
from ingest.jobs.leasing.work import Rebuilding, WorkItem
from ingest.jobs.report import FileReport
from ingest.jobs.request import JobRequest
from ingest.model import Entry, Unit, UnitState
from ingest.pipeline.change_detection import ChangeDetector, UnitOutcome, first_reports
from ingest.pipeline.finalize import wrap_up
from ingest.pipeline.retries import RetryLaterError, RetryState
from ingest.pipeline.runtime import Runtime, scratch_needed
from ingest.sources.registry import (
    NothingListedError,
    Source,
    keep_published_formats,
    parse_source,
)
from ingest.text import plural
from ingest.transfer.urls import origin_of
from ingest.validation import checked_request
from ingest.value import replace

log = logging.getLogger(__name__)

# Units are planned this many at a time, so that memory does not grow with the listing.
_BATCH = 500
_JOB_ID = r"[\w.:-]{1,64}"


def sync(job: str, given: dict[str, Any], runtime: Runtime, retry_state: RetryState) -> str:
    """Returns a line for whoever watches the task."""
    standing, _ = runtime.records.create(job, given)
    if standing != job:
        return f"The mirror is still running as job {standing}."
    lease = PlanLease(runtime.broker, job, runtime.host)
    try:
        with lease.renewing():
            if lease.wrapping_up:
                wrap_up(lease, runtime)
                return "Wrapped up."
            if not re.fullmatch(_JOB_ID, job, re.ASCII):  # It goes into URLs and file names.
                raise UsageError("A job's id is up to 64 letters, digits, '.', ':', '_' and '-'.")
            request = checked_request(given, runtime.settings)
            return _Planner(lease, request, runtime, retry_state).plan()
    except (BrokerError, LeaseLostError):
        raise
    except Exception as error:
        if (
            isinstance(error, TransientError)
            and (delay := retry_state.delay_after(error)) is not None
        ):
            lease.postpone(delay, error)
            raise RetryLaterError(error, delay) from None
        expected = isinstance(error, IngestError)
        lease.fail(error if expected else PermanentError(f"Unexpected {error!r}; see the log."))
        raise


class _CachingOriginClient:
    """Fourteen SIA groups share one folder of 54,000 files: list it once."""

    def __init__(self, browser: OriginClient) -> None:
        self._browser = browser
        self._list_folder = lru_cache(maxsize=4)(browser.list_folder)

    def list_folder(self, url: str) -> list[Entry]:
        return self._list_folder(url)

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        return self._browser.get(url, secret_headers)


class _Planner:
    def __init__(
        self, lease: PlanLease, request: JobRequest, runtime: Runtime, retry_state: RetryState
    ) -> None:
        self._lease = lease
        self._request = request
        self._runtime = runtime
        self._retry_state = retry_state
        self._lake_writer = runtime.lake_writer(request.to)
        self._detector = ChangeDetector(runtime, request)
        self._warnings: list[str] = []
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._answered: list[Source] = []
        self._surveys: dict[str, dict[str, UnitState]] = {}
        self._already_forced = self._published_by(request.retry_of if request.force else None)
        self._reports: list[tuple[int, FileReport]] = []
        self._queued: list[Queued] = []
        self._entries = self._to_fetch = 0

    def plan(self) -> str:
        if not self._request.dry_run:
            self._warnings += self._lake_writer.check()
        if self._request.rebuild:
            self._plan_rebuild()
        else:
            units = self._units()
            while batch := list(islice(units, _BATCH)):
                self._plan_batch(batch)
            self._note_absences()
        self._flush()
        self._lease.start(self._warnings)
        summary = f"{plural(self._entries, 'file')} listed, {plural(self._to_fetch, 'unit')} to do."
        log.info(summary, extra={"job": self._lease.job})
        return summary

    def _units(self) -> Iterator[Unit]:
        request = self._request
        browser = _CachingOriginClient(self._runtime.browser(request))
        for source in map(parse_source, request.sources):
            try:
                for listed in source.units(browser, self._runtime.settings, request.restricted):
                    unit = replace(listed, dataset=request.dataset) if request.dataset else listed
                    if unit.id not in self._listed[unit.dataset]:
                        self._listed[unit.dataset].add(unit.id)
                        yield unit
            except (TransientError, PermanentError) as error:
                if (
                    isinstance(error, TransientError)
                    and self._retry_state.delay_after(error) is not None
                ):
                    raise
                self._report([FileReport(source=source.spelling, state="failed", error=str(error))])
                if not isinstance(error, NothingListedError):
                    continue
            self._answered.append(source)

    def _plan_batch(self, batch: Sequence[Unit]) -> None:
        by_dataset = defaultdict(list)
        for unit in batch:
            by_dataset[unit.dataset].append(unit)
        whole = {name for source in self._answered for name in self._datasets_of(source)}
        for dataset, units in by_dataset.items():
            if len(batch) == _BATCH or dataset in whole or dataset in self._surveys:
                known = self._survey(dataset)
            else:
                known = self._lake_writer.survey(
                    dataset, [unit.id for unit in units], self._request.dry_run
                )
            self._plan_units(keep_published_formats(units, known.values()), known)
        self._flush()

    def _plan_units(self, units: Sequence[Unit], known: Mapping[str, UnitState]) -> None:
        standings = [known.get(unit.id) for unit in units]
        if any(file.stamp is None for unit in units for file in unit.files):
            # Each of these may cost a request to its origin.
            with ThreadPoolExecutor(self._runtime.settings.host_connections) as pool:
                decided = list(pool.map(self._decide, units, standings))
        else:
            decided = list(map(self._decide, units, standings))
        for (unit, outcome), standing in zip(decided, standings, strict=True):
            if outcome:
                self._report(outcome.applied_to(unit, first_reports(unit)))
            else:
                commit = standing.published.commit if standing and standing.published else None
                origin = origin_of(unit.files[0].url)
                self._queue(unit, origin, planned_commit=commit, force=self._is_forced(unit))

    def _decide(self, unit: Unit, standing: UnitState | None) -> tuple[Unit, UnitOutcome | None]:
        outcome = self._detector.reject(unit, standing)
        if not outcome and not self._is_forced(unit):
            outcome = self._detector.is_unchanged(unit, standing)
        if not outcome and self._request.dry_run:
            sized = tuple(self._detector.stamped(file) for file in unit.files)
            return replace(unit, files=sized), UnitOutcome("planned")
        return unit, outcome

    def _is_forced(self, unit: Unit) -> bool:
        return self._request.force and unit.files[0].url not in self._already_forced

    def _survey(self, dataset: str) -> dict[str, UnitState]:
        if dataset not in self._surveys:
            self._surveys[dataset] = self._lake_writer.survey(
                dataset, dry_run=self._request.dry_run
            )
        return self._surveys[dataset]

    def _datasets_of(self, source: Source) -> list[str]:
        named, chosen = list(source.datasets()), self._request.dataset
        return [chosen] if chosen and named else named

    def _note_absences(self) -> None:
        """What the origin no longer lists is kept, and the lake records since when."""
        gone = {
            (dataset, standing.unit_id): standing
            for source in self._answered
            for dataset in self._datasets_of(source)
            for standing in self._survey(dataset).values()
            if standing.unit_id not in self._listed[dataset] and source.covers(standing)
        }
        for (dataset, unit_id), standing in gone.items():
            if not standing.missing_since and not self._request.dry_run:
                self._lake_writer.mark_missing(dataset, unit_id)
        if kept := sum(standing.published is not None for standing in gone.values()):
            self._warnings.append(
                f"The origin no longer lists {plural(kept, 'unit')} of the lake. Nothing was "
                "deleted; `ingest coverage` shows what is missing and since when."
            )

    def _plan_rebuild(self) -> None:
        request = self._request
        changes = request.given_convert_options()
        for old in self._lake_writer.outdated(
            request.dataset, CONVERTER_VERSION, changes, request.force, request.dry_run
        ):
            unit = replace(old.unit, warnings=(old.reason,))
            if unit.error or request.dry_run:
                outcome = UnitOutcome("failed" if unit.error else "planned", error=unit.error)
                self._report(outcome.applied_to(unit, first_reports(unit)))
            else:
                rebuilding = Rebuilding(files=old.files, options=old.options)
                self._queue(unit, "lake", force=True, rebuilding=rebuilding)

    def _published_by(self, job: str | None) -> set[str]:
        files = self._runtime.records.report(job).files if job else []
        return {file.source for file in files if file.state == "published"}

    def _report(self, reports: Sequence[FileReport]) -> tuple[int, ...]:
        entries = range(self._entries, self._entries + len(reports))
        self._reports += zip(entries, reports, strict=True)
        self._entries = entries.stop
        return tuple(entries)

    def _queue(self, unit: Unit, origin: str, **work: Any) -> None:
        entries = self._report(first_reports(unit))
        needed = scratch_needed([file.size for file in unit.files])
        self._queued.append(Queued(WorkItem(unit=unit, entries=entries, **work), origin, needed))
        self._to_fetch += 1

    def _flush(self) -> None:
        self._lease.add_files(self._reports)
        self._lease.add_work(self._request.to, self._queued)
        self._reports, self._queued = [], []
