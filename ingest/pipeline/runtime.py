"""What one worker process keeps between tasks."""

import threading
from collections.abc import Sequence
from functools import lru_cache

from ingest.jobs.broker import Broker
from ingest.jobs.records import Records
from ingest.jobs.request import JobRequest
from ingest.jobs.slots import FleetSlots
from ingest.lake.ledger import Ledger
from ingest.model import Reach, RemoteFile
from ingest.ports import Browser
from ingest.settings import Settings
from ingest.sources.registry import secret_headers
from ingest.transfer.network import Network
from ingest.transfer.scratch import Scratch
from ingest.transfer.urls import server_of

# Ten seconds: a finished download should outlive a restart of Redis.
_PATIENCE = 20


class Runtime:
    def __init__(self, settings: Settings, scratch: Scratch) -> None:
        self.settings = settings
        self.scratch = scratch
        self.host = scratch.owner
        self.broker = Broker(None, settings, _PATIENCE)
        self.records = Records(self.broker)
        self.network = Network(settings, FleetSlots(Broker(None, settings)))
        self._open_ledger = lru_cache(maxsize=16)(Ledger)
        self._ledger_lock = threading.Lock()

    def ledger(self, location: str) -> Ledger:
        with self._ledger_lock:
            return self._open_ledger(location)

    def browser(self, request: JobRequest) -> Browser:
        return self.network.browser(self.reach(request))

    def reach(self, request: JobRequest, file: RemoteFile | None = None) -> Reach:
        """An API job reaches public hosts only. So does a portal's link, but for its own host."""
        allowed = self.settings.allowed_hosts
        if file and file.portal and not request.restricted:
            return Reach(
                public_only=True, allowed_hosts=(*allowed, server_of(file.portal.url).host)
            )
        return Reach(public_only=request.restricted, allowed_hosts=allowed)

    def secret_headers(self, request: JobRequest, file: RemoteFile) -> dict[str, str]:
        return secret_headers(file, self.settings, request.restricted)


def scratch_room(settings: Settings, scratch: Scratch) -> int:
    free = scratch.free_bytes()
    return min(free, settings.scratch_limit or free)


def scratch_needed(sizes: Sequence[int | None]) -> int:
    """The files, and as much again for their Parquet."""
    return 2 * sum(size or 0 for size in sizes)
