"""Jobs' report on stdout. Its files are read a page at a time, since there can be 200,000."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import typer
from rich.filesize import decimal

from ingest.cli.output import say
from ingest.core.findings import doubts, notes, texts
from ingest.core.text import plural
from ingest.core.value import replace

if TYPE_CHECKING:
    from ingest.mirror.report import FileReport, JobReport
    from ingest.service.client import JobView

_PAGE = 2000
_LINES_OF_A_KIND = 20
_STYLES = {
    "planned": None,
    "skipped": None,
    "note": None,
    "doubt": "yellow",
    "held": "yellow",
    "failed": "red",
}


def conclude(jobs: "Sequence[JobView]", as_json: bool) -> None:
    """Show the report, and exit with the status that goes with it."""
    report = show(jobs, as_json)
    if report.state in ("failed", "cancelled"):
        raise typer.Exit(2 if report.misconfigured else 1)


def show(jobs: "Sequence[JobView]", as_json: bool) -> "JobReport":
    summaries = [job.status(limit=0) for job in jobs]
    report = summaries[0] if len(jobs) == 1 else _merged(summaries)
    (_print_json if as_json else _print_text)(report, _files(jobs, summaries))
    return report


def _files(jobs: "Sequence[JobView]", summaries: "Sequence[JobReport]") -> "Iterator[FileReport]":
    for job, summary in zip(jobs, summaries, strict=True):
        for offset in range(0, summary.total_files, _PAGE):
            yield from job.status(offset, _PAGE).files


def _merged(reports: "Sequence[JobReport]") -> "JobReport":
    """Several mirrors' finished jobs as one."""
    counts: Counter[str] = Counter()
    for report in reports:
        counts.update(report.counts)
    return replace(
        reports[0],
        state="succeeded" if all(each.state == "succeeded" for each in reports) else "failed",
        counts=dict(counts),
        total_files=sum(each.total_files for each in reports),
        sources=[source for each in reports for source in each.sources],
        to=", ".join(dict.fromkeys(str(each.to) for each in reports)),
        mirror=None,
        finished_at=max(each.finished_at for each in reports if each.finished_at),
        findings=tuple(finding for each in reports for finding in each.findings),
        changes=[change for each in reports for change in each.changes],
        pushes=[push for each in reports for push in each.pushes],
        stale=" ".join(each.stale for each in reports if each.stale) or None,
        error=" ".join(f"{each.mirror}: {each.error}" for each in reports if each.error) or None,
    )


def _print_json(report: "JobReport", files: "Iterable[FileReport]") -> None:
    head = report.model_dump_json(exclude={"files"}, ensure_ascii=True)
    sys.stdout.write(f'{head.removesuffix("}")},"files":[')
    for position, file in enumerate(files):
        sys.stdout.write(f"{',' if position else ''}\n{file.model_dump_json(ensure_ascii=True)}")
    sys.stdout.write("\n]}\n")


def _print_text(report: "JobReport", files: "Iterable[FileReport]") -> None:
    lines: dict[str, dict[str, None]] = defaultdict(dict)
    lines["doubt"] = dict.fromkeys(texts(doubts(report.findings)))
    lines["note"] = dict.fromkeys(texts(notes(report.findings)))
    lines["note"] |= dict.fromkeys(line for push in report.pushes for line in push.warnings)
    rows: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    unsized = 0
    for file in files:
        rows[file.state] += file.rows or 0
        sizes[file.state] += file.bytes or 0
        unsized += file.state == "planned" and file.bytes is None
        for kind, text in _remarks(file):
            lines[kind][text] = None
    for kind, style in _STYLES.items():
        for text in list(lines[kind])[:_LINES_OF_A_KIND]:
            say(f"{kind:<10} {text}", style)
        if (more := len(lines[kind]) - _LINES_OF_A_KIND) > 0:
            say(f"{kind:<10} and {more:,} more; --json has them all.", style)
    if report.stale:
        say(f"stale      {report.stale}", "yellow")
    for push in report.pushes:
        say(f"push       {push.describe()}", "red" if push.state in ("failed", "held") else None)
    if report.waiting_for:
        say(f"waiting    {report.waiting_for}", "yellow")
    if report.error:
        say(f"error      {report.error}", "red")

    _print_total(report, rows, sizes, unsized)


def _print_total(
    report: "JobReport", rows: Counter[str], sizes: Counter[str], unsized: int
) -> None:
    counts = [f"{count:,} {outcome}" for outcome, count in report.counts.items() if count]
    if pending := report.total_files - sum(report.counts.values()):
        counts.append(f"{pending:,} not done")
    last = f"{report.state.capitalize()}: {', '.join(counts) or 'no files'}."
    if "published" in sizes:
        last += f" {plural(rows['published'], 'row')} from {decimal(sizes['published'])},"
        last += f" in {report.to}."
    if "planned" in sizes:
        last += f" {decimal(sizes['planned'])} to fetch"
        last += f", and {plural(unsized, 'file')} of unknown size." if unsized else "."
    say(f"{last} This is a dry run." if report.dry_run else last, "bold")


def _remarks(file: "FileReport") -> Iterator[tuple[str, str]]:
    if file.state == "planned":
        yield (
            "planned",
            file.source if file.bytes is None else f"{file.source} ({decimal(file.bytes)})",
        )
    if file.error:
        yield file.state, file.about(file.error)
    for finding in notes(file.findings):
        if finding.cause not in (file.error or ""):
            text = finding.text if finding.subject else file.about(finding.text)
            yield "skipped" if file.state == "skipped" else "note", text
