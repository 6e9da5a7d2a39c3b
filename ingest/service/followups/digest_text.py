"""The words of the morning message: what needs attention first, and then what changed."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ingest.core.findings import doubts, notes, texts
from ingest.core.text import plural, printable, some_of
from ingest.core.urls import without_signatures
from ingest.mirror.report import DatasetChange, FileReport, JobReport, PushStatus
from ingest.service.jobs.digests import Message
from ingest.service.jobs.schedules import ConfigState
from ingest.service.jobs.upkeep import UpkeepReport

_LINES_OF_A_KIND = 10
_LONGEST_LINE = 700
_LONGEST_BODY = 20_000
# Chats ring everyone for these, even in plain text.
_MENTION = re.compile(r"(?<=<)@|@(?=(everyone|here|channel|all|room)\b)", re.IGNORECASE)


@dataclass
class Section:
    """One job or upkeep. Only `troubles` and `news` are a reason to send; `notes` ride along.

    `subject` is what would have the same trouble again. `causes` name its troubles in words that
    stay the same from run to run.
    """

    heading: str
    subject: str | None = None
    troubles: list[str] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    is_recovery: bool = False

    @property
    def fingerprint(self) -> str:
        causes = ascii(sorted(self.causes)).encode()
        return hashlib.sha256(causes).hexdigest() if self.causes else ""

    def add_trouble(self, kind: str, lines: Sequence[str], total: int = 0, about: str = "") -> None:
        if total := total or len(lines):
            self.counts[kind] += total
            self.causes.append(f"{kind} {total} {about}")
            self.troubles += _some(f"{kind.capitalize()}: ", lines, total)

    def add_recovery(self) -> None:
        self.counts["recovered"] += 1
        self.news.insert(0, "Recovered: what the last message reported is over.")


def of_job(
    job: JobReport, files: Sequence[FileReport], catch_up_at: datetime | None = None
) -> Section:
    """`files` are those that failed, were held or were published. Unchanged ones are no news."""
    section = Section(_heading(job), job.mirror and f"mirror {job.mirror}")
    if job.state == "cancelled":
        section.add_trouble("cancelled", ["Someone stopped the job. Run it again to finish."])
    elif job.error and not job.pushes:
        section.add_trouble("failed", [job.error], about=str(job.misconfigured))
    for outcome in ("failed", "held"):
        if found := [file for file in files if file.state == outcome]:
            lines = [file.about(_trouble(file)) for file in found]
            about = [(f.source, f.transient, [d.code for d in doubts(f.findings)]) for f in found]
            section.add_trouble(outcome, lines, job.counts[outcome], about=str(about))
    if found_doubts := doubts(job.findings):
        codes = [(each.code, each.subject) for each in found_doubts]
        section.add_trouble("in doubt", texts(found_doubts), about=str(codes))
    if job.counts["failed"] or job.counts["held"]:
        section.troubles.append("The lake keeps the last good version of each of these files.")
    if catch_up_at:
        section.troubles.append(f"It runs again by itself at {catch_up_at:%Y-%m-%d %H:%M} UTC.")
    elif job.counts["failed"]:
        section.troubles.append("The next run tries again.")
    _add_push_troubles(section, job)
    section.add_trouble("stale", [job.stale] if job.stale else [])

    if published := job.counts["published"]:
        section.counts["published"] = published
        section.news.append(f"Published {plural(published, 'file')}.")
    section.news += [line for change in job.changes for line in _describe(change)]
    for push in job.pushes:
        if push.added or push.replaced or push.removed:
            section.counts["pushed"] += 1
            section.news.append(f"Pushed: {push.describe()}")
    noted = texts(notes(job.findings)) + [line for push in job.pushes for line in push.warnings]
    noted += [file.about(line) for file in files for line in file.warnings]
    section.notes = _some("Note: ", list(dict.fromkeys(noted)))
    return section


def _trouble(file: FileReport) -> str:
    return " ".join(texts(doubts(file.findings))) or file.error or ""


def _add_push_troubles(section: Section, job: JobReport) -> None:
    unpushed = [push for push in job.pushes if push.state in ("failed", "held")]
    causes = [(push.target, push.dataset, push.cause or push.error) for push in unpushed]
    section.add_trouble("not pushed", [push.describe() for push in unpushed], about=str(causes))


def of_catch_up(job: JobReport, push: PushStatus, is_well: bool) -> Section:
    """`is_well` if this push was all that the mirror lacked."""
    news = [f"Recovered: the target is back. Pushed: {push.describe()}"]
    subject = f"mirror {job.mirror}" if is_well else None
    return Section(_heading(job), subject, news=news, counts=Counter(pushed=1), is_recovery=True)


def of_config(config: ConfigState) -> Section:
    section = Section(f"The config file {config.path}", "config")
    if config.error:
        line = f"{config.error} The last good config stays in use."
        section.add_trouble("refused", [line], about=config.error)
    return section


def of_upkeep(report: UpkeepReport) -> Section:
    section = Section(f"Upkeep of {report.lake}", f"upkeep {report.lake}")
    problems = " ".join(report.problems)
    section.add_trouble("failed", [report.error] if report.error else [])
    section.add_trouble("damaged", report.problems, report.total_problems, about=problems)
    if report.total_problems > _LINES_OF_A_KIND:
        section.troubles.append("`ingest verify` lists them all.")
    section.add_trouble("stale", report.stale)
    section.add_trouble("not cleaned", report.warnings)
    return section


def compose(sections: Sequence[Section]) -> Message:
    counts = sum((section.counts for section in sections), Counter[str]())
    needs_attention = any(section.troubles for section in sections)
    opening = "Ingest needs attention" if needs_attention else "Ingest"
    title = f"{opening}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}"
    ordered = sorted(sections, key=lambda section: not section.troubles)
    blocks: list[str] = []
    for section in ordered:
        if sum(map(len, blocks)) > _LONGEST_BODY:
            blocks.append(f"And {len(ordered) - len(blocks):,} more. `ingest jobs` lists them.")
            break
        lines = [section.heading, *section.troubles, *section.news, *section.notes]
        blocks.append("\n".join(map(_as_text, lines)))
    return Message(title=title, body="\n\n".join(blocks), needs_attention=needs_attention)


def _heading(job: JobReport) -> str:
    name = f"Mirror {job.mirror}" if job.mirror else some_of(job.sources, 2) or "Rebuild"
    return f"{name}, in {job.to} (job {job.job})"


def _describe(change: DatasetChange) -> Iterator[str]:
    kinds = f"{change.added:,} added, {change.replaced:,} replaced"
    yield f"{change.dataset}: {kinds}, {change.row_delta:+,} rows"
    lines = [
        f"{unit.name}: {unit.kind}, {unit.row_delta:+,} rows, now {unit.rows:,}"
        for unit in change.units
    ]
    yield from _some("  ", lines, change.added + change.replaced)


def _some(prefix: str, lines: Sequence[str], total: int = 0) -> list[str]:
    shown = list(lines[:_LINES_OF_A_KIND])
    if (more := (total or len(lines)) - len(shown)) > 0:
        shown.append(f"and {more:,} more.")
    return [prefix + line for line in shown]


def _as_text(line: str) -> str:
    """Names and errors come from origins. A line's remedy is at its end, so the middle is cut."""
    line = _MENTION.sub("@ ", printable(without_signatures(line)))
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
