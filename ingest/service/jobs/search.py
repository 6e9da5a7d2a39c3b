"""Finding a job by its short id, and the few files of a large job that ended in one way."""

import re
from collections.abc import Iterator

from ingest.core.errors import UsageError
from ingest.mirror.report import JobReport, Outcome
from ingest.service.jobs.connection import Broker, key

_BATCH = 2000
_SHORT_ID = re.compile(r"[0-9a-f]{8}")


def full_id(broker: Broker, given: str) -> str:
    """The id that starts with a short one. Any other text is returned as it is."""
    if not _SHORT_ID.fullmatch(given.lower()):
        return given
    with broker.reachable():
        scan = broker.redis.zscan_iter(key("jobs"), f"{given.lower()}*", _BATCH)
        found = sorted({job for job, _ in scan})
    if len(found) > 1 and given not in found:
        raise UsageError(f"Several jobs start with {given}. Give one of {', '.join(found)}.")
    return found[0] if len(found) == 1 else given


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
