"""What the pages call units, sources and outcomes."""

from collections.abc import Iterable, Mapping, Set
from datetime import UTC, datetime
from urllib.parse import unquote

from ingest.core.findings import doubts
from ingest.lake.reports.coverage import ALL_STATES, Change, Status, Trouble
from ingest.lake.reports.mirrors import PushRecord, Run
from ingest.mirror.report import JobReport
from ingest.web.language import day, gettext_noop, ngettext, period
from ingest.web.language import gettext as _

# Of jobs, files, pushes, periods, changes and what needs attention.
STATES = {
    "queued": gettext_noop("queued"),
    "running": gettext_noop("running"),
    "downloading": gettext_noop("downloading"),
    "retrying": gettext_noop("retrying"),
    "converting": gettext_noop("converting"),
    "succeeded": gettext_noop("succeeded"),
    "failed": gettext_noop("failed"),
    "cancelled": gettext_noop("cancelled"),
    "published": gettext_noop("published"),
    "unchanged": gettext_noop("unchanged"),
    "skipped": gettext_noop("skipped"),
    "held": gettext_noop("held"),
    "planned": gettext_noop("planned"),
    "paused": gettext_noop("paused"),
    "preliminary": gettext_noop("preliminary"),
    "missing": gettext_noop("missing"),
    "damaged": gettext_noop("damaged"),
    "hole": gettext_noop("hole"),
    "late": gettext_noop("late"),
    "new": gettext_noop("new"),
    "replaced": gettext_noop("replaced"),
    "retired": gettext_noop("retired"),
    "service": gettext_noop("service"),
    "doubled": gettext_noop("doubled"),
    "stale": gettext_noop("stale"),
    "unpushed": gettext_noop("failed push"),
    "gone": gettext_noop("missing"),
}
MEANINGS: dict[Status, str] = {
    "published": gettext_noop("in the lake"),
    "preliminary": gettext_noop("the origin will revise it"),
    "late": gettext_noop("other states have it already"),
    "hole": gettext_noop("absent between two periods"),
    "held": gettext_noop("a new file looks wrong"),
    "failed": gettext_noop("a new file could not be read"),
    "damaged": gettext_noop("changed or lost in the lake"),
    "missing": gettext_noop("kept, but gone from the origin"),
}


def state_in_words(state: str) -> str:
    return _(STATES.get(state, state))


def files_in_words(outcome: str, count: int) -> str:
    return {
        "published": ngettext("%(num)s published", "%(num)s published", count),
        "unchanged": ngettext("%(num)s unchanged", "%(num)s unchanged", count),
        "skipped": ngettext("%(num)s skipped", "%(num)s skipped", count),
        "held": ngettext("%(num)s held", "%(num)s held", count),
        "failed": ngettext("%(num)s failed", "%(num)s failed", count),
        "planned": ngettext("%(num)s planned", "%(num)s planned", count),
        "cancelled": ngettext("%(num)s cancelled", "%(num)s cancelled", count),
        "undone": ngettext("%(num)s not done", "%(num)s not done", count),
        "waiting": ngettext("%(num)s to do", "%(num)s to do", count),
    }[outcome]


def rows(count: int) -> str:
    return ngettext("%(num)s row", "%(num)s rows", count)


def utc(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{day(moment)} {moment:%H:%M} UTC"


def place_and_period(state: str | None, when: str) -> str:
    return period(when) if state in (None, ALL_STATES) else f"{state}, {period(when)}"


def unit_in_words(unit: Trouble | Change) -> str:
    """Its state and period, if it has them. With no state, a period may have several files."""
    if not unit.period:
        return unit.name
    named = place_and_period(unit.state, unit.period)
    return named if unit.state else f"{named}, {unit.name}"


def short_source(source: str) -> str:
    """The end of a URL or a path, which is what tells one from another."""
    if "://" not in source and not source.startswith("/"):
        return source
    return unquote(source.partition("?")[0].rstrip("/").rpartition("/")[2]) or source


def outcome_of_job(job: JobReport) -> str:
    """Its state, but "held" if holds are all that made it fail."""
    # The error of a job that came as far as its pushes is theirs.
    has_failed = job.counts["failed"] or doubts(job.findings) or (job.error and not job.pushes)
    return _outcome(job.state, job.counts, bool(has_failed), {push.state for push in job.pushes})


def outcome_of_run(run: Run, pushes: Iterable[PushRecord]) -> str:
    """The same for a mirror's last run."""
    states = {push.state for push in pushes if push.job == run.job}
    return _outcome(run.state, run.counts, bool(run.error), states)


def _outcome(state: str, counts: Mapping[str, int], has_failed: bool, pushes: Set[str]) -> str:
    is_held = (counts.get("held") or "held" in pushes) and not (has_failed or "failed" in pushes)
    return "held" if state == "failed" and is_held else state
