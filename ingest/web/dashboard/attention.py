"""What needs attention: each thing with its findings, and links to where it is settled."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ingest.core.findings import Finding
from ingest.core.value import replace
from ingest.lake.reports.coverage import Coverage, Trouble
from ingest.lake.reports.mirrors import MirrorRecord
from ingest.lake.reports.schema_changes import spans
from ingest.mirror.report import JobReport
from ingest.service.mirrors import MirrorStatus
from ingest.sources.datasus.catalogue import groups
from ingest.web import links
from ingest.web.coverage_cache import LakeView
from ingest.web.dashboard.job_finder import causes
from ingest.web.dashboard.status import ServiceStatus
from ingest.web.language import gettext as _
from ingest.web.language import period
from ingest.web.wording import place_and_period, unit_in_words

# The most urgent first.
KINDS = (
    "service",
    "damaged",
    "failed",
    "held",
    "doubled",
    "unpushed",
    "cancelled",
    "stale",
    "hole",
    "late",
    "gone",
)

# By the code of a mirror's finding.
_OF_MIRROR = {"late": "service", "run-failed": "failed", "push-failed": "unpushed"}


class Shortcut(NamedTuple):
    label: str
    path: str


class Concern(NamedTuple):
    """`subjects` share the `findings`. With a `lake` and no `datasets`, it is of the whole lake.

    `retry` is a job, and is set only if retrying it can help.
    """

    kind: str
    subjects: Sequence[str]
    findings: Sequence[Finding]
    links: Sequence[Shortcut] = ()
    lake: str | None = None
    datasets: Sequence[str] | None = None
    since: datetime | None = None
    retry: str | None = None
    unit: Trouble | None = None

    def bears_on(self, dataset: str) -> bool:
        return bool(self.lake) and (self.datasets is None or dataset in self.datasets)


def concerns(status: ServiceStatus) -> list[Concern]:
    found = [*_of_service(status), *_of_upkeep(status)]
    for mirror in status.mirrors:
        for concern in _of_mirror(mirror, status):
            found.append(concern._replace(lake=mirror.lake, datasets=mirror.datasets))
    for lake in status.lakes:
        found += _of_lake(lake, status)
        for name, (report, _columns) in lake.datasets.items():
            own = [*_of_units(lake.location, report, status), *_of_gaps(report)]
            found += [each._replace(lake=lake.location, datasets=[name]) for each in own]
    return sorted(found, key=lambda concern: KINDS.index(concern.kind))


def _said(kind: str, subjects: Sequence[str], cause: str, remedy: str) -> Concern:
    """What the dashboard notices by itself."""
    return Concern(kind, subjects, [Finding(level="doubt", code=kind, cause=cause, remedy=remedy)])


def _with_job(concern: Concern, job: JobReport | None, only: str = "") -> Concern:
    if not job:
        return concern
    can_help = concern.kind != "held" and job.done and not job.retried_by
    link = Shortcut(_("See the job"), links.job(job.job, only=only))
    return concern._replace(links=[link], retry=job.job if can_help else None)


def _of_service(status: ServiceStatus) -> Iterator[Concern]:
    if not status.stats:
        yield _said(
            "service",
            [_("Redis does not answer")],
            _("No job can start or be shown. The lake can still be read."),
            _("Check that Redis is running, and `INGEST_BROKER_URL`. The server's log has more."),
        )
    elif not status.stats.hosts:
        remedy = _("Start one with `ingest worker`.")
        yield _said("service", [_("No worker is running")], _("Jobs will wait for one."), remedy)
    if waiting := [mirror.name for mirror in status.mirrors if status.lacks_beat(mirror)]:
        cause = _(
            "These mirrors will not start by themselves: %(names)s.", names=", ".join(waiting)
        )
        remedy = _("Start it with `ingest beat --config FILE`.")
        yield _said("service", [_("Beat is not running")], cause, remedy)
    if status.config and status.config.error:
        remedy = _("Correct the file. Until then, the last good config stays in use.")
        yield _said("service", [_("The config file was refused")], status.config.error, remedy)


def _of_mirror(mirror: MirrorStatus, status: ServiceStatus) -> Iterator[Concern]:
    run = mirror.last_run
    for finding in mirror.findings:
        concern = _of_record(mirror, finding)
        if finding.code == "run-failed" and run:
            if run.error not in _marked(mirror, status):
                yield _with_job(concern._replace(since=run.finished), status.job(run.job))
        elif finding.code == "push-failed":
            yield _with_job(concern, status.job(mirror.pushes[0].job))
        elif finding.code != "late" or not status.lacks_beat(mirror):
            yield concern
    if run and run.state == "cancelled" and not mirror.running:
        concern = _said(
            "cancelled",
            [_("The mirror %(name)s", name=mirror.name)],
            _("Its last run was cancelled, so the lake may lack what the origin has."),
            _("Run it again, or wait for its next run."),
        )
        yield _with_job(concern._replace(since=run.finished), status.job(run.job))


def _of_record(record: MirrorRecord, finding: Finding) -> Concern:
    runs = Shortcut(_("See its jobs"), links.address("/jobs", mirror=record.mirror))
    kind = _OF_MIRROR.get(finding.code, "stale")
    return Concern(kind, [_("The mirror %(name)s", name=record.mirror)], [finding], [runs])


def _marked(mirror: MirrorStatus, status: ServiceStatus) -> set[str]:
    """The failures that the units of its lake tell of already."""
    return {
        cause
        for lake in status.lakes
        if lake.location == mirror.lake
        for report, _ in lake.datasets.values()
        for unit in report.failed
        for cause in causes(unit.findings, unit.reason)
    }


def _of_upkeep(status: ServiceStatus) -> Iterator[Concern]:
    for report in status.upkeep:
        subjects = [_("The upkeep of %(lake)s", lake=report.lake)]
        if report.error:
            remedy = _("Correct the cause. The upkeep tries again at its next scheduled time.")
            yield _said("failed", subjects, report.error, remedy)._replace(since=report.finished_at)
        if report.total_problems:
            yield _said(
                "damaged",
                subjects,
                " ".join(report.problems),
                _(
                    "`%(command)s` lists what is still wrong, with each remedy. "
                    "This notice stays until the next upkeep.",
                    command=shlex.join(["ingest", "verify", report.lake]),
                ),
            )._replace(lake=report.lake, since=report.finished_at)


def _of_lake(lake: LakeView, status: ServiceStatus) -> Iterator[Concern]:
    ours = {mirror.name: mirror for mirror in status.mirrors if mirror.lake == lake.location}
    was_filled = any(mirror.last_success for mirror in ours.values())
    if lake.error or (lake.is_absent and was_filled):
        yield _said(
            "service",
            [_("The lake %(lake)s cannot be read", lake=lake.location)],
            lake.error or _("A mirror has written to it, but this server finds nothing there."),
            _("Check that this server can reach it. Until then, this list may lack its troubles."),
        )._replace(lake=lake.location)
    for record in lake.mirrors:  # Those that another service runs, or cron.
        for finding in () if record.mirror in ours else record.troubles():
            yield _of_record(record, finding)._replace(lake=lake.location, datasets=record.datasets)


def _of_units(lake: str, report: Coverage, status: ServiceStatus) -> Iterator[Concern]:
    rebuild, verify = (
        shlex.join(["ingest", command, lake, report.dataset]) for command in ("rebuild", "verify")
    )
    for unit in report.damaged:
        if unit.source:
            cause = _("Its Parquet file is gone from the lake, or was changed there.")
            remedy = _("`%(command)s` makes it again from its original.", command=rebuild)
        else:
            cause = _("This record of the lake cannot be read, so queries may lack rows.")
            remedy = _("`%(command)s` says how to repair it.", command=verify)
        yield _said("damaged", [unit_in_words(unit)], cause, remedy)
    for kind, units in [
        ("failed", report.failed),
        ("held", report.held),
        ("doubled", report.doubled),
    ]:
        for unit in units:
            concern = Concern(kind, [unit_in_words(unit)], list(map(_with_remedy, unit.findings)))
            finder = status.finder if kind in ("failed", "held") else None
            job = finder.telling_of(lake, unit) if finder else None
            yield _with_job(concern._replace(since=unit.since, unit=unit), job, only=kind)
    if report.missing:
        yield _said(
            "gone",
            [unit_in_words(unit) for unit in report.missing],
            _("The origin no longer lists this. The lake keeps it, and queries still count it."),
            _("If the origin withdrew it on purpose, retire it with `ingest rm`."),
        )


def _with_remedy(finding: Finding) -> Finding:
    if finding.code != "failed" or finding.remedy:
        return finding
    remedy = _(
        "If the cause is at the origin, wait or tell its publisher. Each run tries it again."
    )
    return replace(finding, remedy=remedy)


def _of_gaps(report: Coverage) -> Iterator[Concern]:
    gaps: dict[str, dict[str, set[str]]] = {"hole": defaultdict(set), "late": defaultdict(set)}
    for cell in report.cells:
        if cell.status in gaps:
            gaps[cell.status][cell.state].add(cell.period)
    texts = {
        "hole": (
            _("The lake has earlier and later periods, but not this. Totals leave it out."),
            _("Check that your sources ask for it. If they do, the origin lacks it."),
        ),
        "late": (
            _(
                "Other states have reached %(period)s. Totals for the newest periods "
                "leave this out.",
                period=period(report.newest_period or ""),
            ),
            _("If your sources ask for it, wait. It is fetched once the origin has it."),
        ),
    }
    for kind, by_state in gaps.items():
        subjects = [
            place_and_period(state, span)
            for state, periods in by_state.items()
            for span in spans(report.periods, periods)
        ]
        if subjects:
            concern = _said(kind, subjects, *texts[kind])
            yield concern._replace(links=_ask_origin(report.dataset, by_state))


def _ask_origin(dataset: str, gaps: dict[str, set[str]]) -> list[Shortcut]:
    if dataset not in groups():
        return []
    years = [each[:4] for periods in gaps.values() for each in periods]
    path = links.source(f"datasus:{dataset}", state=list(gaps), first=min(years), last=max(years))
    return [Shortcut(_("See what the origin has"), path)]
