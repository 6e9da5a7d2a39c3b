"""What needs attention: each thing in words, with its cause, what to do, and a link."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ingest.core.text import plural
from ingest.lake.reports.coverage import Coverage, Trouble
from ingest.lake.reports.schema_changes import spans
from ingest.mirror.report import FileReport
from ingest.sources.datasus.catalogue import groups
from ingest.web import links
from ingest.web.coverage_cache import LakeView
from ingest.web.dashboard.status import ServiceStatus
from ingest.web.wording import place_and_period, remedy_for_hold, unit_in_words

# The most urgent first.
KINDS = (
    "service",
    "damaged",
    "failed",
    "held",
    "doubled",
    "unpushed",
    "stale",
    "hole",
    "late",
    "gone",
)

# Where the lake's own reasons turn from the cause to the remedy.
_REMEDY = re.compile(
    r" (?=Check the file at its|Run with --|To remove the first|Check that it runs)"
)


class Shortcut(NamedTuple):
    label: str
    path: str


class Concern(NamedTuple):
    """`subjects` share one cause. `retry` is a job, and is set only if retrying it can help."""

    kind: str
    subjects: Sequence[str]
    cause: str
    remedy: str
    links: Sequence[Shortcut] = ()
    dataset: str | None = None
    lake: str | None = None
    since: datetime | None = None
    retry: str | None = None

    def bears_on(self, dataset: str) -> bool:
        """What is said of a whole lake holds for each of its datasets."""
        return bool(self.lake) and self.dataset in (None, dataset)


def concerns(status: ServiceStatus) -> list[Concern]:
    found = [*_of_service(status), *_of_mirrors(status), *_of_pushes(status), *_of_upkeep(status)]
    for lake in status.lakes:
        found += _of_lake(lake, status)
        for dataset in lake.datasets.values():
            report = dataset.coverage
            own = [*_of_units(lake.location, report, status), *_of_gaps(report)]
            found += [each._replace(dataset=report.dataset, lake=lake.location) for each in own]
    return sorted(found, key=lambda concern: KINDS.index(concern.kind))


def _of_service(status: ServiceStatus) -> Iterator[Concern]:
    if not status.stats:
        yield Concern(
            "service",
            ["Redis does not answer"],
            "No job can start or be shown. The lake can still be read.",
            "Check that Redis is running, and `INGEST_BROKER_URL`. The server's log has more.",
        )
        return
    if not status.stats.hosts:
        remedy = "Start one with `ingest worker`."
        yield Concern("service", ["No worker is running"], "Jobs will wait for one.", remedy)
    now = datetime.now(UTC)
    waiting = [
        mirror.name
        for mirror in status.mirrors.values()
        if mirror.schedule and (not mirror.due or mirror.is_overdue(now))
    ]
    if waiting:
        cause = f"These mirrors will not start by themselves: {', '.join(waiting)}."
        remedy = "Start it with `ingest beat --config FILE`."
        yield Concern("service", ["Beat is not running"], cause, remedy)


def _of_mirrors(status: ServiceStatus) -> Iterator[Concern]:
    """Failures that left no mark in the lake, such as a folder that could not be listed."""
    marked = {
        trouble.reason
        for lake in status.lakes
        for dataset in lake.datasets.values()
        for trouble in dataset.coverage.failed
    }
    last_runs = {mirror.job for mirror in status.mirrors.values()}
    for job, files in status.failed_jobs:
        errors = [None if job.pushes else job.error, *map(_own_error, files)]
        unmarked = [error for error in errors if error and error not in marked]
        if unmarked and job.job in last_runs:
            yield Concern(
                "failed",
                [f"The last run of {job.mirror}"],
                unmarked[0],
                "Correct the cause if it is on your side, and then try again.",
                [Shortcut("See the job", links.job(job.job))],
                since=job.finished_at,
                retry=None if job.retried_by else job.job,
            )


def _own_error(file: FileReport) -> str | None:
    is_spared = (file.error or "").startswith("Not published, since another part")
    return file.error if file.state == "failed" and not is_spared else None


def _of_pushes(status: ServiceStatus) -> Iterator[Concern]:
    for mirror, job in status.pushed_by.items():
        for push in job.pushes:
            if push.state in ("failed", "retrying", "cancelled"):
                yield Concern(
                    "unpushed",
                    [f"The push of {mirror} to {push.target}"],
                    f"{push.error or 'It was cancelled.'} The target is behind the lake.",
                    "Check the target. The mirror's next run sends it all that it lacks.",
                    [Shortcut("See the job", links.job(job.job))],
                    dataset=push.dataset,
                    lake=job.to,
                    since=job.finished_at,
                    retry=job.job if job.done and not job.retried_by else None,
                )


def _of_upkeep(status: ServiceStatus) -> Iterator[Concern]:
    for report in status.upkeep:
        if report.error:
            remedy = "Correct the cause. The upkeep tries again at its next scheduled time."
            subject = f"The upkeep of {report.lake}"
            yield Concern("failed", [subject], report.error, remedy, since=report.finished_at)
        if report.total_problems:
            yield Concern(
                "damaged",
                [f"The upkeep found {plural(report.total_problems, 'problem')} in {report.lake}"],
                " ".join(report.problems),
                f"`{shlex.join(['ingest', 'verify', report.lake])}` lists what is still wrong, "
                "with each remedy. This notice stays until the next upkeep.",
                lake=report.lake,
                since=report.finished_at,
            )


def _of_lake(lake: LakeView, status: ServiceStatus) -> Iterator[Concern]:
    was_filled = any(
        mirror.succeeded and mirror.request and mirror.request["to"] == lake.location
        for mirror in status.mirrors.values()
    )
    if lake.error or (lake.is_absent and was_filled):
        yield Concern(
            "service",
            [f"The lake {lake.location} cannot be read"],
            lake.error or "A mirror has written to it, but this server finds nothing there.",
            "Check that this server can reach it. Until then, this list may lack its troubles.",
            lake=lake.location,
        )
    for record in lake.mirrors:
        if alarm := record.alarm():
            cause, remedy = _split(alarm, "Check that it runs.")
            runs = Shortcut("See its jobs", links.address("/jobs", mirror=record.mirror))
            for dataset in record.datasets or [None]:
                subject = f"The mirror {record.mirror}"
                yield Concern("stale", [subject], cause, remedy, [runs], dataset, lake.location)


def _of_units(lake: str, report: Coverage, status: ServiceStatus) -> Iterator[Concern]:
    rebuild, verify = (
        shlex.join(["ingest", command, lake, report.dataset]) for command in ("rebuild", "verify")
    )
    for unit in report.damaged:
        if unit.source:
            cause = "Its Parquet file is gone from the lake, or was changed there."
            remedy = f"`{rebuild}` makes it again from its original."
        else:
            cause = "This record of the lake cannot be read, so queries may lack rows."
            remedy = f"`{verify}` says how to repair it."
        yield Concern("damaged", [unit_in_words(unit)], cause, remedy)
    for unit in report.failed:
        remedy = (
            "If the cause is at the origin, wait or tell its publisher. Each run tries it again."
        )
        yield _with_job(_concern("failed", unit, remedy), unit, lake, status)
    for unit in report.held:
        remedy = remedy_for_hold(unit.reason or "") or "Check the file at its origin."
        yield _with_job(_concern("held", unit, remedy), unit, lake, status)
    for unit in report.doubled:
        yield _concern("doubled", unit, "Remove one of them with `ingest rm`.")
    if report.missing:
        yield Concern(
            "gone",
            [unit_in_words(unit) for unit in report.missing],
            "The origin no longer lists this. The lake keeps it, and queries still count it.",
            "If the origin withdrew it on purpose, retire it with `ingest rm`.",
        )


def _concern(kind: str, unit: Trouble, remedy: str) -> Concern:
    return Concern(kind, [unit_in_words(unit)], *_split(unit.reason, remedy), since=unit.since)


def _split(reason: str | None, default_remedy: str) -> tuple[str, str]:
    cause, *remedy = _REMEDY.split(reason or "", maxsplit=1)
    return cause, remedy[0] if remedy else default_remedy


def _with_job(concern: Concern, unit: Trouble, lake: str, status: ServiceStatus) -> Concern:
    """The lake does not record jobs, so look for the newest that tells of this very trouble."""
    name = unit.name.casefold()
    for job, files in status.failed_jobs:
        if job.to == lake and any(
            file.error == unit.reason
            and (file.source == unit.source or name in file.source.casefold())
            for file in files
        ):
            can_help = concern.kind == "failed" and not job.retried_by
            link = Shortcut("See the job", links.job(job.job, only=concern.kind))
            return concern._replace(links=[link], retry=job.job if can_help else None)
    return concern


def _of_gaps(report: Coverage) -> Iterator[Concern]:
    gaps: dict[str, dict[str, set[str]]] = {"hole": defaultdict(set), "late": defaultdict(set)}
    for cell in report.cells:
        if cell.status in gaps:
            gaps[cell.status][cell.state].add(cell.period)
    texts = {
        "hole": (
            "The lake has earlier and later periods, but not this. Totals leave it out.",
            "Check that your sources ask for it. If they do, the origin lacks it.",
        ),
        "late": (
            f"Other states have reached {max(report.periods, default='')}. Totals for the "
            "newest periods leave this out.",
            "If your sources ask for it, wait. It is fetched once the origin has it.",
        ),
    }
    for kind, by_state in gaps.items():
        subjects = [
            place_and_period(state, span.replace("..", " to "))
            for state, periods in by_state.items()
            for span in spans(report.periods, periods)
        ]
        if subjects:
            yield Concern(kind, subjects, *texts[kind], _ask_origin(report.dataset, by_state))


def _ask_origin(dataset: str, gaps: dict[str, set[str]]) -> list[Shortcut]:
    if dataset not in groups():
        return []
    years = [period[:4] for periods in gaps.values() for period in periods]
    path = links.source(f"datasus:{dataset}", state=list(gaps), first=min(years), last=max(years))
    return [Shortcut("See what the origin has", path)]
