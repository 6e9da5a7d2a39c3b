"""`ingest.download`: one attempt at one file."""

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import doubt, note
from ingest.core.model import same_bytes
from ingest.core.value import replace
from ingest.lake.writer import WritePrecondition
from ingest.mirror.change_detection import ChangeDetector
from ingest.mirror.download_checks import checks_for, unsized_limit
from ingest.mirror.failover import Failover
from ingest.mirror.outcome import UnitOutcome, held
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import scratch_needed, scratch_room
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.transfer.attempt import Receipt, fetch, save
from ingest.transfer.proof import NoTableSentError

_MOST_CRASHES = 3
_MOST_LAPSES = 20


class _NoRoomYetError(Exception):
    """The size came with the reply, and does not fit beside this host's other units."""


def download(task: UnitTask, retry_state: RetryState) -> UnitMessage | str:
    """The chain's next step; or, if the chain ends here, why."""
    message = task.message
    with task.handling_errors(retry_state):
        precondition = message.seen or _observe(task, retry_state)
        if not message.seen and (ended := _settle_unfetched(task, precondition)):
            return ended
        failover = Failover(task)
        if ended := failover.skip_silent_server():
            return ended
        report = task.reports[task.position]
        report = replace(report, state="downloading", attempts=report.attempts + 1)
        task.lease.begin_attempt(task.changed(task.position, report))
        try:
            receipt = _attempt(task, message, precondition)
        except NoTableSentError as error:
            if retry_state.delay_after(error) is not None:
                raise
            return _hold(task, str(error))
        except _NoRoomYetError:
            waiting = task.changed(
                task.position, replace(report, state="queued", attempts=report.attempts - 1)
            )
            return task.start_over(task.work, dict(waiting))
        except (TransientError, PermanentError) as error:
            return failover.recover(error, retry_state)
        findings = tuple(dict.fromkeys([*report.findings, *receipt.findings]))
        file = receipt.file
        fetched = task.changed(
            task.position,
            replace(
                report, state="converting", sha256=file.sha256, bytes=file.size, findings=findings
            ),
        )
        task.lease.advance(file.size, fetched)
        return replace(message, seen=precondition, receipts=(*message.receipts, receipt))


def _observe(task: UnitTask, retry_state: RetryState) -> WritePrecondition:
    """Look at the lake before the first byte: whatever we fetch is then newer than what we saw."""
    lake_writer, lease = task.runtime.lake_writer(task.request.to), task.lease
    if task.reports[0].attempts and not retry_state.retries:
        lake_writer.abandon(task.unit)  # An earlier generation may have died while uploading.
    if lease.crashes >= _MOST_CRASHES:
        raise PermanentError(
            f"{task.unit.name} crashed its worker {lease.crashes} times ({lease.crash_cause}). "
            "If that was for lack of memory, give the worker more; if not, please report the file."
        )
    if lease.lapses >= _MOST_LAPSES:
        raise PermanentError(
            f"{task.unit.name} was started {lease.lapses} times, and each time its worker went "
            "silent. Check the workers' logs and their link to Redis."
        )
    return lake_writer.observe(task.unit)


def _settle_unfetched(task: UnitTask, precondition: WritePrecondition) -> str | None:
    """End the chain if the lake or the origin has moved on since the plan was made."""
    work, published = task.work, precondition.published
    if work.rebuilding:
        hold = precondition.standing.hold if precondition.standing else None
        wanted = hold if work.terms else published
        if same_bytes(wanted.files if wanted else (), work.rebuilding.files):
            return None
        return task.finish(
            UnitOutcome(
                "unchanged", findings=[note("skipped", "Replaced or retired since the plan.")]
            )
        )
    is_as_planned = (published.commit if published else None) == work.planned_commit
    if is_as_planned and not work.replans:
        return None
    detector = ChangeDetector(task.runtime, task.request)
    if not is_as_planned:
        outcome = None if work.force else detector.is_unchanged(task.unit, precondition.standing)
        return task.finish(outcome) if outcome else task.replan(task.relisted())
    outcome = detector.reject(task.unit, precondition.standing)
    return task.finish(outcome) if outcome else None


def _hold(task: UnitTask, reason: str) -> str:
    """The hold names no files, since these bytes have no proof. So the next run asks again."""
    task.lease.ensure()
    lake_writer = task.runtime.lake_writer(task.request.to)
    finding = doubt("unreadable", reason, "Check the file at its origin.")
    hold = lake_writer.hold(task.unit, [finding])
    return task.finish(held(hold, lake_writer.store.location, task.unit))


def _attempt(task: UnitTask, message: UnitMessage, precondition: WritePrecondition) -> Receipt:
    runtime, request = task.runtime, task.request
    if task.work.rebuilding:
        original = task.work.rebuilding.files[task.position]
        chunks = runtime.lake_writer(request.to).read_raw(original.sha256)
        return save(runtime.scratch, original, chunks, tag=task.tag)
    file = task.unit.files[task.position]
    policy, secret_headers = runtime.policy(request, file), runtime.secret_headers(request, file)
    most, past_limit = unsized_limit(runtime.settings, runtime.scratch.free_bytes())
    client = runtime.network.client(policy)
    has_rows = bool(precondition.published and any(precondition.published.rows_by_file))
    before = precondition.published.files[task.position :] if precondition.published else ()
    known = before[0].sha256 if before else None
    is_sized = False

    def progress(received: int, size: int | None) -> None:
        nonlocal is_sized
        task.lease.note_progress(received, size)
        if size is not None and not is_sized:
            is_sized = True
            _make_room(task, message, size, received)
        elif size is None and received > most:
            raise PermanentError(past_limit)

    return fetch(
        runtime.network,
        runtime.scratch,
        file,
        tag=task.tag,
        policy=policy,
        secret_headers=secret_headers,
        checks=checks_for(
            file, request, client, secret_headers, replaces_rows=has_rows, known_sha256=known
        ),
        progress=progress,
    )


def _make_room(task: UnitTask, message: UnitMessage, size: int, received: int) -> None:
    settings, scratch = task.runtime.settings, task.runtime.scratch
    name, later = task.unit.name, task.unit.files[task.position + 1 :]
    sizes = [
        *(receipt.file.size for receipt in message.receipts),
        size,
        *(f.size or 0 for f in later),
    ]
    disk = scratch.total_bytes()
    if sum(sizes) > (most := min(disk, settings.scratch_limit or disk)):
        raise PermanentError(
            f"{name} takes at least {sum(sizes):,} bytes and can never fit in the scratch folder's "
            f"{most:,}. Set INGEST_SCRATCH_DIR to a larger disk, or raise INGEST_SCRATCH_LIMIT."
        )
    was_unsized = task.unit.files[task.position].size is None
    if was_unsized and not task.lease.reserve(
        scratch_needed(sizes), scratch_room(settings, scratch)
    ):
        raise _NoRoomYetError
    if size - received > (free := scratch.free_bytes()):
        raise TransientError(
            f"{name} needs {size - received:,} bytes of scratch space and {free:,} are free. "
            "Free some, or set INGEST_SCRATCH_DIR to a larger disk."
        )
