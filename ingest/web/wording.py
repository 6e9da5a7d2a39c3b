"""What the pages call units, sources and outcomes."""

from collections.abc import Iterable, Mapping, Set
from urllib.parse import unquote

from ingest.core.findings import doubts
from ingest.lake.reports.coverage import ALL_STATES, Change, Status, Trouble
from ingest.lake.reports.mirrors import PushRecord, Run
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
