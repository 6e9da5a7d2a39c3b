"""One line of progress on stderr, which terminals and notebooks both redraw in place."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.filesize import decimal

from ingest.mirror.report import JobReport
from ingest.runner.run import Watcher
from ingest.service.client import JobView

_WIDTH = 60


@contextmanager
def progress_line() -> Iterator[Watcher]:
    """It is erased at the end, and never written to a log or a pipe."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    shown = ""

    def show(line: str, end: str = "") -> None:
        nonlocal shown
        if line != shown:
            print(f"\r{line:{_WIDTH}}", end=end, file=sys.stderr, flush=True)
            shown = line

    def watch(jobs: Sequence[JobView], summaries: Sequence[JobReport]) -> None:
        if is_watched:
            show(_line(jobs[0], summaries[0]))

    try:
        yield watch
    finally:
        show("", end="\r")


def _line(job: JobView, summary: JobReport) -> str:
    if not summary.total_files:
        return "Listing…"
    line = f"Mirroring: {sum(summary.counts.values()):,} of {summary.total_files:,} files"
    if active := [unit for unit in job.store.activity(job.id) if unit.size]:
        received, size = sum(u.received for u in active), sum(u.size or 0 for u in active)
        line += f", {decimal(received)} of {decimal(size)} under way"
    return line
