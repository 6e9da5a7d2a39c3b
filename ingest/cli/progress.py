"""Following jobs on stderr: a line for each retry and each result, and live bars at a terminal."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingest.cli.output import note
from ingest.core.text import plural

if TYPE_CHECKING:
    from ingest.cli.progress_bars import Draw
    from ingest.mirror.report import FileReport, JobReport
    from ingest.runner.run import Watcher
    from ingest.service.client import JobView

# Every job waits a moment for a worker.
_PATIENCE_SECONDS = 10
_REFRESH_SECONDS = 0.2


@contextmanager
def progress() -> "Iterator[Watcher]":
    if not sys.stderr.isatty():
        yield _Follower(None).update
        return
    from ingest.cli.progress_bars import live_bars

    with live_bars() as draw:
        yield _Follower(draw).update


class _Follower:
    def __init__(self, draw: "Draw | None") -> None:
        self._draw = draw
        self._changes_read: Counter[str] = Counter()
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS
        self._delays: set[str] = set()
        self._told: dict[tuple[str, int], tuple[int, str]] = {}
        self._next_refresh = 0.0

    def update(self, jobs: "Sequence[JobView]", summaries: "Sequence[JobReport]") -> None:
        if time.monotonic() < self._next_refresh and not all(each.done for each in summaries):
            return
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        for job, summary in zip(jobs, summaries, strict=True):
            is_late = time.monotonic() > self._patient_until
            for kind, text in (
                ("retry", summary.error),
                ("waiting", is_late and summary.waiting_for),
            ):
                if text and not summary.done and text not in self._delays:
                    self._delays.add(text)
                    note(f"{kind:<10} {text}", style="yellow")
            self._tell_changes(job)
        if self._draw:
            activity = [unit for job in jobs for unit in job.store.activity(job.id)]
            self._draw(summaries, activity)

    def _tell_changes(self, job: "JobView") -> None:
        changed = job.store.changes(job.id, self._changes_read[job.id])
        self._changes_read[job.id] += len(changed)
        for entry, file in job.store.files(job.id, list(dict.fromkeys(changed))).items():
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
