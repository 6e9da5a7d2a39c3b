"""What `download` and `convert_and_upload` share: the message, the lease and how a unit ends."""

import errno
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ingest.core.errors import (
    BrokerError,
    IngestError,
    LeaseLostError,
    PermanentError,
    TransientError,
    UnreachableError,
)
from ingest.core.findings import doubt, note, notes
from ingest.core.model import RemoteFile, Unit
from ingest.core.text import plural
from ingest.core.value import Value, replace
from ingest.lake.writer import WritePrecondition
from ingest.mirror.leases import UnitLease
from ingest.mirror.outcome import UnitOutcome, first_reports
from ingest.mirror.report import FileReport
from ingest.mirror.retries import LONGEST_RETRY_AFTER, RetryLaterError, RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.sources.registry import relist
from ingest.transfer.attempt import Receipt

log = logging.getLogger(__name__)

_MOST_REPLANS = 8
_ERRORS_KEPT = 10
_LARGE_BYTES = 4 << 20


class UnitMessage(Value):
    """Passed along a unit's chain. Each download adds its receipt.

    Queued messages fix the names: `ticket` is the lease's token, `seen` the write's precondition.
    """

    ticket: LeaseToken
    seen: WritePrecondition | None = None
    receipts: tuple[Receipt, ...] = ()

    @property
    def size(self) -> int:
        return sum(receipt.file.size for receipt in self.receipts)

    @property
    def is_large(self) -> bool:
        """Whether its conversion may take much memory."""
        return self.size > _LARGE_BYTES


class UnitTask:
    """One task's work on a unit."""

    def __init__(self, message: UnitMessage, runtime: Runtime, lease: UnitLease) -> None:
        self.message = message
        self.runtime = runtime
        self.position = len(message.receipts)
        self.lease = lease
        self.request, self.work = self.lease.request, self.lease.work
        if self.work.terms and self.work.terms.restricted:
            self.request = replace(self.request, restricted=True)
        self.unit = self.work.unit
        self.tag = message.ticket.tag
        self.reports = self.lease.reports()
        self._context = {"job": message.ticket.job, "unit": self.unit.name}

    @contextmanager
    def handling_errors(self, retry_state: RetryState) -> Iterator[None]:
        """Keep the lease, and turn any failure into a retry or into the unit's end."""
        try:
            with self.lease.renewing():
                yield
        except (BrokerError, LeaseLostError):
            raise  # The unit will start again, or already has.
        except Exception as raised:
            error = self._as_ours(raised)
            if isinstance(error, TransientError):
                self._retry_or_fail(error, retry_state)
            else:
                self._fail(str(error))
            if error is raised:
                raise
            raise error from raised

    def changed(self, position: int, report: FileReport) -> list[tuple[int, FileReport]]:
        self.reports[position] = report
        return [(self.work.entries[position], self.reports[position])]

    def finish(self, outcome: UnitOutcome) -> str:
        self._end(outcome.applied_to(self.unit, self.reports))
        return outcome.outcome

    def continue_as(self, unit: Unit) -> None:
        """The file has turned out to be the next version of this unit."""
        self.unit, self.work = unit, replace(self.work, unit=unit)
        self.lease.work = self.work

    def relisted(self) -> Unit | None:
        runtime, request = self.runtime, self.request
        return relist(self.unit, runtime.client(request), runtime.settings, request.restricted)

    def replan(self, unit: Unit | None) -> str:
        """Start again from `unit`, which is what the origin offers now."""
        if unit is None:
            reason = f"{self.unit.name} left the origin while we fetched it. The lake is unchanged."
            return self.finish(UnitOutcome("held", error=reason))
        if self.work.replans >= _MOST_REPLANS:
            raise PermanentError(
                f"{unit.name} changed, at the origin or in the lake, each of the {_MOST_REPLANS} "
                "times it was fetched. Run again when it has settled."
            )
        published = self.runtime.lake_writer(self.request.to).observe(unit).published

        def key(file: RemoteFile) -> str:
            return file.name.lower() if unit.files[0].fallback else file.url

        known = zip(self.work.entries, self.reports, strict=True)
        before = dict(zip(map(key, self.unit.files), known, strict=True))
        reports = {}
        for file, fresh in zip(unit.files, first_reports(unit), strict=True):
            is_new = key(file) not in before
            entry, old = (self.lease.new_entry(), fresh) if is_new else before.pop(key(file))
            reports[entry] = replace(
                fresh, attempts=old.attempts, attempt_errors=old.attempt_errors
            )
        work = replace(
            self.work,
            unit=unit,
            entries=tuple(reports),
            planned_commit=published.commit if published else None,
            replans=self.work.replans + 1,
        )
        for entry, old in before.values():
            reports[entry] = replace(
                old, state="skipped", findings=(note("skipped", "The origin no longer lists it."),)
            )
        return self.start_over(work, reports)

    def start_over(self, work: WorkItem, reports: dict[int, FileReport] | None = None) -> str:
        self._discard_scratch()
        self.lease.requeue(work, list((reports or {}).items()))
        log.info("Back in line.", extra=self._context)
        return "back in line"

    def _as_ours(self, error: Exception) -> IngestError:
        if isinstance(error, IngestError):
            return error
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return TransientError(
                f"{self.unit.name}: the disk is full. Free some space, or set INGEST_SCRATCH_DIR "
                "to a larger disk."
            )
        if isinstance(error, UnicodeEncodeError) and sys.getfilesystemencoding() == "ascii":
            return PermanentError(
                f"{self.unit.name}: this Python can name only ASCII files. Start it with "
                "PYTHONUTF8=1."
            )
        log.error("Unexpected error.", exc_info=error, extra=self._context)
        return PermanentError(f"{self.unit.name}: unexpected {error!r}. The worker's log has more.")

    def _at_fault(self) -> range:
        """The file being downloaded; past the downloads, all of them."""
        downloading = self.position < len(self.reports)
        return range(self.position, self.position + 1) if downloading else range(self.position)

    def _retry_or_fail(self, error: TransientError, retry_state: RetryState) -> None:
        if (delay := retry_state.delay_after(error)) is None:
            if isinstance(error, UnreachableError):
                reason = f"Not tried, since its host is down: {error}"
                self._record_failure(self.lease.fail_waiting(reason), reason)
            ending = f"Gave up after {plural(retry_state.retries + 1, 'attempt')}"
            if (error.retry_after or 0) > LONGEST_RETRY_AFTER:
                ending = f"It asks for a wait of {error.retry_after:,.0f} s"
            self._fail(f"{error} {ending}; run again later.", transient=True)
            return
        changed = []
        for position in self._at_fault():
            errors = [*self.reports[position].attempt_errors, str(error)][-_ERRORS_KEPT:]
            changed += self.changed(
                position, replace(self.reports[position], state="retrying", attempt_errors=errors)
            )
        self.lease.postpone(delay, error, changed)
        log.warning("%s Retrying in %.1f s.", error, delay, extra=self._context)
        raise RetryLaterError(error, delay) from None

    def _fail(self, error: str, transient: bool = False) -> None:
        self.lease.ensure()
        if not self.work.rebuilding:  # A failed rebuild leaves the unit as the origin has it.
            self._record_failure([self.unit], error)
        at_fault = self._at_fault()
        spared = f"Not published, since another part failed: {error}"
        self._end(
            [
                replace(
                    report,
                    state="failed",
                    error=why,
                    findings=(*notes(report.findings), doubt("failed", why)),
                    transient=transient,
                )
                for position, report in enumerate(self.reports)
                for why in [error if position in at_fault else spared]
            ]
        )

    def _record_failure(self, units: Iterable[Unit], reason: str) -> None:
        try:
            for unit in units:
                self.runtime.lake_writer(self.request.to).mark_failed(unit, reason)
        except (IngestError, OSError) as error:  # The lake may be the very cause.
            log.warning("The lake has no record of the failure: %s", error, extra=self._context)

    def _end(self, reports: list[FileReport]) -> None:
        # First, so that nothing is left by the time anyone sees the job end.
        self._discard_scratch()
        state, error = reports[0].state, reports[0].error
        entries = list(zip(self.work.entries, reports, strict=True))
        self.lease.finish(entries, published=state == "published")
        level = logging.WARNING if error else logging.INFO
        log.log(level, f"{state}: {error}" if error else state, extra=self._context)

    def _discard_scratch(self) -> None:
        # Without the lease, the tag's directories may be our successor's.
        self.lease.ensure()
        self.runtime.scratch.discard(self.tag)
