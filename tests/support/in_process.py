"""A whole mirror in the test's own thread: the real plan, download and publish, with no broker."""

from collections import Counter
from contextlib import contextmanager, nullcontext, suppress

from ingest.core.errors import IngestError
from ingest.core.findings import doubts
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.settings import load_settings
from ingest.mirror.download import download
from ingest.mirror.finish import finish_dataset
from ingest.mirror.leftovers import settle_doubles
from ingest.mirror.plan_mirror import MirrorPlanner
from ingest.mirror.plan_rebuild import plan_rebuild
from ingest.mirror.planning import Plan
from ingest.mirror.publish import convert_and_upload
from ingest.mirror.report import COUNTED, JobReport
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.mirror.validation import checked_request
from ingest.mirror.work import LeaseToken
from ingest.transfer.scratch import Scratch

RETRIES = 2


class _Job:
    job = "job"

    def __init__(self):
        self.files, self.line, self.findings, self.published = {}, [], [], {}

    def add_files(self, reports):
        self.files.update(reports)

    def add_work(self, lake, queued):
        self.line += [each.work for each in queued]

    def start(self, findings, datasets):
        self.findings += findings


class _Lease:
    lapses = crashes = 0

    def __init__(self, job, request, work):
        self._job, self.request, self.work = job, request, work
        self.begin_attempt = job.add_files
        self.renewing = nullcontext

    def reports(self):
        return [self._job.files[entry] for entry in self.work.entries]

    def ensure(self):
        pass

    def note_progress(self, received, size):
        pass

    def reserve(self, scratch_bytes, room):
        return True

    def advance(self, received, reports):
        self._job.add_files(reports)

    def postpone(self, seconds, error, reports):
        self._job.add_files(reports)

    def finish(self, reports, published):
        self._job.add_files(reports)
        if published:
            self._job.published.setdefault(self.work.unit.dataset, []).append(self.work.unit.id)

    def requeue(self, work, reports):
        self._job.add_files(reports)
        self._job.line.append(work)

    def new_entry(self):
        self._job.files[len(self._job.files)] = None
        return len(self._job.files) - 1

    def fail_waiting(self, reason):
        return []


@contextmanager
def runtime():
    settings = load_settings()
    with Scratch.own(settings.scratch_dir) as scratch:
        made = Runtime(settings, scratch, UnlimitedSlots())
        try:
            yield made
        finally:
            made.network.close()


def run(given, runtime):
    """`given` has the fields of a request."""
    request, job = checked_request(given, runtime.settings), _Job()
    plan, writer = Plan(job, request.to), runtime.lake_writer(request.to)
    writer.check()
    if request.rebuild:
        plan_rebuild(plan, request, writer)
    else:
        MirrorPlanner(plan, request, runtime, RetryState(0, None)).run()
    plan.start()
    while job.line:
        _run_chain(_Lease(job, request, job.line.pop(0)), runtime)
    for dataset, ids in job.published.items():
        units = writer.refresh(dataset)
        finish_dataset(writer, units, ids)
        job.findings = [f for f in job.findings if (f.code, f.subject) != ("doubled", dataset)]
        job.findings += settle_doubles(units, request, runtime, job.job)
    counts = dict.fromkeys(COUNTED, 0) | Counter(file.state for file in job.files.values())
    is_failed = counts["held"] or counts["failed"] or doubts(job.findings)
    return JobReport(
        job=job.job,
        state="failed" if is_failed else "succeeded",
        counts=counts,
        files=list(job.files.values()),
        findings=job.findings,
    )


def _run_chain(lease, runtime):
    message = UnitMessage(ticket=LeaseToken(job="job", number=0, generation="1"))
    for step in [*[download] * len(lease.work.entries), convert_and_upload]:
        for retries in range(RETRIES + 1):
            try:
                with suppress(RetryLaterError):
                    state = RetryState(retries, 0 if retries < RETRIES else None)
                    message = step(UnitTask(message, runtime, lease), state)
                    break
            except IngestError:
                return
        if not isinstance(message, UnitMessage):
            return
