"""What the pages call units and sources, and the advice that several of them give."""

import re
from urllib.parse import unquote

from ingest.lake.reports.coverage import ALL_STATES, Change, Status, Trouble
from ingest.mirror.report import JobReport

MEANINGS: dict[Status, str] = {
    "published": "in the lake",
    "preliminary": "the origin will revise it",
    "late": "other states have it already",
    "hole": "absent between two periods",
    "held": "a new file looks wrong",
    "failed": "a new file could not be read",
    "damaged": "changed or lost in the lake",
    "missing": "kept, but gone from the origin",
}
_WAIT = (
    "Wait for the origin to complete it, or tell its publisher. The first run after that "
    "publishes it. Until then, fetching it again changes nothing."
)


def place_and_period(state: str | None, period: str) -> str:
    return period if state in (None, ALL_STATES) else f"{state}, {period}"


def unit_in_words(unit: Trouble | Change) -> str:
    """Its state and period, if it has them. With no state, a period may have several files."""
    if not unit.period:
        return unit.name
    return (
        place_and_period(unit.state, unit.period) if unit.state else f"{unit.period}, {unit.name}"
    )


def short_source(source: str) -> str:
    """The end of a URL or a path, which is what tells one from another."""
    if "://" not in source and not source.startswith("/"):
        return source
    return unquote(source.partition("?")[0].rstrip("/").rpartition("/")[2]) or source


def remedy_for_hold(reason: str) -> str | None:
    """None if the reason names its own, as those of the review do."""
    return None if re.search("--accept-shrink|--restore-columns", reason) else _WAIT


def retry_can_help(job: JobReport) -> bool:
    """A held file stays held until its origin or the job's options change."""
    only_held = job.counts["held"] and not (job.counts["failed"] or job.error)
    return job.state == "cancelled" or (job.state == "failed" and not only_held)
