"""What a reader of a dataset must be told: rows that are absent, out of date or counted twice."""

from collections import defaultdict
from datetime import datetime

from ingest.core.conditions import left_out
from ingest.core.findings import DoubtCode, Finding, doubt, note
from ingest.core.text import plural, shell_line, some_of
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.reports import doubles

FILTERED = "filtered"
_MOST_NAMED = 20
_CODES: dict[str, DoubtCode] = {"held": "part-missing", "failed": "failed"}


def find(units: Catalog, location: str, as_of: datetime | None = None) -> list[Finding]:
    """The lake knows only of troubles that last. Of the past, it names those that had begun."""
    names = defaultdict(list)
    for manifest in units.manifests:
        trouble = manifest.hold or manifest.failure
        if trouble and not (as_of and as_of < trouble.since):
            is_stale = bool(manifest.at(as_of) if as_of else manifest.current)
            names["held" if manifest.hold else "failed", is_stale].append(manifest.name)
    remedy = f"`{shell_line(['ingest', 'coverage', location, units.dataset])}` gives the cause."
    findings = [
        doubt(
            _CODES[state],
            f"{units.dataset} {'has only older rows' if is_stale else 'lacks the rows'} of "
            f"{plural(len(some), f'{state} unit')}: {some_of(some, _MOST_NAMED)}.",
            remedy,
            units.dataset,
        )
        for (state, is_stale), some in names.items()
    ]
    findings += _filtered(units, as_of)
    doubled = [one for one in doubles.find(units, location) if not (as_of and as_of < one.since)]
    findings += [one.finding for one in doubled[:_MOST_NAMED]]
    if (more := len(doubled) - _MOST_NAMED) > 0:
        cause = f"{units.dataset} has {plural(more, 'more doubled unit')}."
        findings.append(doubt("doubled", cause, remedy, units.dataset))
    return findings


def _filtered(units: Catalog, as_of: datetime | None) -> list[Finding]:
    names = defaultdict(list)
    for manifest in units.manifests:
        version = manifest.at(as_of) if as_of else manifest.current
        if version and (kept := left_out(version.options)):
            names[kept].append(manifest.name)
    return [
        note(
            FILTERED,
            f"{units.dataset} has {plural(len(some), 'filtered unit')}, with {kept}: "
            f"{some_of(some, _MOST_NAMED)}.",
            subject=units.dataset,
        )
        for kept, some in names.items()
    ]
