"""Finding the few files of a large job that ended in one way."""

from collections.abc import Iterator

from ingest.jobs.connection import Broker, key
from ingest.jobs.report import JobReport, Outcome

_BATCH = 2000


def entries_with(broker: Broker, report: JobReport, outcome: Outcome) -> Iterator[int]:
    # Quotes inside a JSON string are escaped, so only the field itself can match.
    mark, left = f'"state":"{outcome}"', report.counts.get(outcome, 0)
    for start in range(0, report.total_files, _BATCH):
        if left <= 0:
            return
        entries = list(range(start, start + _BATCH))
        with broker.reachable():
            stored = broker.redis.hmget(key("files", report.job), entries)
        found = [at for at, text in zip(entries, stored, strict=True) if text and mark in text]
        left -= len(found)
        yield from found
