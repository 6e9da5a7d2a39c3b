"""Following jobs on stderr: a line for each retry and each result, and live bars at a terminal."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ingest.cli.output import console, note
from ingest.text import plural, printable

if TYPE_CHECKING:
    from ingest.client import Job
    from ingest.jobs.report import Activity, FileReport, JobReport
    from ingest.runner.run import Watcher

_REFRESH_SECONDS = 0.2
_BARS = 12


@contextmanager
def progress() -> "Iterator[Watcher]":
    if not sys.stderr.isatty():
        yield _Follower(None).update
        return
    with Live(
        Text("Starting…"), console=console(stderr=True), auto_refresh=False, transient=True
    ) as live:
        yield _Follower(live).update


class _Follower:
    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._changes_read: Counter[str] = Counter()
        self._listing_errors: set[str] = set()
        self._told: dict[tuple[str, int], tuple[int, str]] = {}
        self._next_refresh = 0.0

    def update(self, jobs: "Sequence[Job]", summaries: "Sequence[JobReport]") -> None:
        if time.monotonic() < self._next_refresh and not all(each.done for each in summaries):
            return
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        for job, summary in zip(jobs, summaries, strict=True):
            if summary.error and not summary.done and summary.error not in self._listing_errors:
                self._listing_errors.add(summary.error)
                note(f"retry      {summary.error}", style="yellow")
            self._tell_changes(job)
        if self._live:
            activity = [unit for job in jobs for unit in job.queue.store.activity(job.id)]
            self._live.update(_bars(summaries, activity), refresh=True)

    def _tell_changes(self, job: "Job") -> None:
        changed = job.queue.store.changes(job.id, self._changes_read[job.id])
        self._changes_read[job.id] += len(changed)
        for entry, file in job.queue.store.files(job.id, list(dict.fromkeys(changed))).items():
            self._tell_file(job.id, entry, file)

    def _tell_file(self, job: str, entry: int, file: "FileReport") -> None:
        if not file.attempts:
            return
        retries_told, state_told = self._told.get((job, entry), (0, "queued"))
        self._told[job, entry] = (len(file.attempt_errors), file.state)
        for error in file.attempt_errors[retries_told:]:
            note(f"retry      {error}", style="yellow")
        if file.state == "published" and state_told != "published":
            note(f"published  {', '.join(file.outputs)} ({plural(file.rows or 0, 'row')})")


def _bars(summaries: "Sequence[JobReport]", activity: "Sequence[Activity]") -> Table:
    table = Table.grid(padding=(0, 2))
    for unit in activity[:_BARS]:
        bar = ProgressBar(unit.size or 1, unit.received, width=24)
        amount = f"{decimal(unit.received)} of {decimal(unit.size)}" if unit.size else ""
        table.add_row(Text(printable(unit.name)), unit.stage, bar if unit.size else "", amount)
    total = sum(summary.total_files for summary in summaries)
    done = sum(sum(summary.counts.values()) for summary in summaries)
    if total:
        table.add_row("All files", "", ProgressBar(total, done, width=24), f"{done:,} of {total:,}")
    else:
        table.add_row("Listing…")
    return table
