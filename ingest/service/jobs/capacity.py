"""How much a host takes on at once."""

from typing import NamedTuple, Self

from ingest.mirror.leases import Queued

PLANNERS = 4
# Units in backoff cost a host nothing but a timer and, when it fires, a thread.
MOST_LEASES = 128

_DOWNLOADS = 8
# They keep the cores busy while others wait for an fsync or an upload.
_SPARE_CONVERTERS = 2
_MOST_EARLY_BYTES = 4 << 20


class Capacity(NamedTuple):
    """`processes` of the `converters` may work on large units, each of which takes much memory."""

    downloads: int
    converters: int
    processes: int = 1

    @classmethod
    def of(cls, cores: int, concurrency: int | None, uses_s3: bool) -> Self:
        busy = cores + _SPARE_CONVERTERS
        downloads = concurrency or max(_DOWNLOADS, busy)
        # A small unit's commit to S3 is mostly waiting, so every download gets a converter.
        converters = downloads if uses_s3 else min(downloads, busy)
        return cls(downloads, converters, min(converters, busy))

    @property
    def backlog(self) -> int:
        """How many downloaded units may be waiting or converting."""
        return 2 * self.converters + 2


def may_start_early(queued: Queued) -> bool:
    """A small FTP unit may get ready before a connection is free.

    A large one gains little, and an HTTP one would miss a Retry-After.
    """
    is_ftp = all(file.url.startswith("ftp") for file in queued.work.unit.files)
    return is_ftp and 0 < queued.scratch_bytes <= _MOST_EARLY_BYTES
