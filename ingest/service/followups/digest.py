"""`ingest.digest`: make one message of all that ended since the last. A quiet night makes none."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from ingest.mirror.report import JobReport, Outcome
from ingest.mirror.retries import RetryState
from ingest.service.fleet_runtime import FleetRuntime
from ingest.service.followups import digest_text
from ingest.service.followups.digest_text import Section
from ingest.service.followups.notifications import destinations
from ingest.service.followups.outbox_task import attempt
from ingest.service.interfaces import Jobs
from ingest.service.jobs.digests import DigestEvent, Digests, Message
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import MirrorState, Schedules
from ingest.service.jobs.upkeep import UpkeepStore

_MOST_FILES_READ = 2000


def digest(item: str, runtime: FleetRuntime, retry_state: RetryState) -> str:
    return attempt(runtime.owed("digests", item), retry_state, lambda: _post(runtime))


def _post(runtime: FleetRuntime) -> str:
    digests = Digests(runtime.broker)
    events = digests.untold()
    sections: list[Section] = []
    told: dict[str, str] = {}
    for section in (each for event in events for each in _sections(event, runtime)):
        if subject := section.subject:
            before = told[subject] if subject in told else digests.last_told(subject)
            if before and not (section.troubles or section.is_recovery):
                section.add_recovery()
            # A mirror that runs every few minutes must not repeat its trouble each time.
            is_repeat = subject in told or digests.was_told_lately(subject)
            if section.fingerprint == before and is_repeat and not section.news:
                continue
            told[subject] = section.fingerprint
        if section.troubles or section.news:
            sections.append(section)
    message = digest_text.compose(sections) if sections else None
    digests.post(events, told, message, len(destinations(runtime.settings)))
    return message.title if message else "nothing to tell"


def _sections(event: DigestEvent, runtime: FleetRuntime) -> Iterator[Section]:
    with suppress(UnknownJobError):  # Its record has expired.
        if event.kind == "upkeep":
            yield digest_text.of_upkeep(UpkeepStore(runtime.broker).reports()[event.id])
        elif event.kind == "config":
            if config := Schedules(runtime.broker).config():
                yield digest_text.of_config(config)
        elif event.kind == "push":
            job, number = event.id.split()
            report = runtime.job_store.report(job, limit=0)
            state = _mirror(report, runtime)
            is_well = bool(state and state.state == "succeeded")
            yield digest_text.of_catch_up(report, report.pushes[int(number)], is_well)
        elif not (report := runtime.job_store.report(event.id, limit=0)).dry_run:
            state = _mirror(report, runtime)
            yield _of_job(report, runtime.job_store, state.catch_up_at if state else None)


def message_about(jobs: Iterable[str], store: Jobs) -> Message | None:
    """The message of a run, which remembers no earlier one."""
    reports = (store.report(job, limit=0) for job in jobs)
    sections = (_of_job(report, store, None) for report in reports if not report.dry_run)
    worth_telling = [section for section in sections if section.troubles or section.news]
    return digest_text.compose(worth_telling) if worth_telling else None


def _of_job(report: JobReport, store: Jobs, catch_up_at: datetime | None) -> Section:
    outcomes: tuple[Outcome, ...] = ("failed", "held", "published")
    files = [
        file
        for outcome in outcomes
        for file in islice(store.files_with(report, outcome), _MOST_FILES_READ)
    ]
    return digest_text.of_job(report, files, catch_up_at)


def _mirror(report: JobReport, runtime: FleetRuntime) -> MirrorState | None:
    """The state of the job's mirror, unless a later job has ended."""
    state = runtime.mirror_state(report.mirror or "")
    return state if state and state.ended == report.job else None
