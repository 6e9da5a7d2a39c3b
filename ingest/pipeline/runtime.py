"""What one worker process keeps between tasks."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ingest.interfaces import OriginClient
from ingest.jobs.connection import Broker
from ingest.jobs.job_store import JobStore
from ingest.jobs.leasing.origin_slots import FleetSlots
from ingest.jobs.request import JobRequest
from ingest.lake.writer import LakeWriter
from ingest.model import AddressPolicy, RemoteFile, Unit
from ingest.settings import Settings
from ingest.sources.registry import secret_headers
from ingest.transfer.network import Network
from ingest.transfer.scratch import Scratch
from ingest.urls import server_of

# Ten seconds: a finished download should outlive a restart of Redis.
_RESENDS = 20


class Runtime:
    def __init__(self, settings: Settings, scratch: Scratch) -> None:
        self.settings = settings
        self.scratch = scratch
        self.host = scratch.owner
        self.broker = Broker(None, settings, _RESENDS)
        self.job_store = JobStore(self.broker)
        self.network = Network(settings, FleetSlots(Broker(None, settings)))
        self._open_writer = lru_cache(maxsize=16)(LakeWriter)
        self._writer_lock = threading.Lock()

    def lake_writer(self, location: str) -> LakeWriter:
        with self._writer_lock:
            return self._open_writer(location)

    def client(self, request: JobRequest) -> OriginClient:
        return self.network.client(self.policy(request))

    def policy(self, request: JobRequest, file: RemoteFile | None = None) -> AddressPolicy:
        """An API job reaches public hosts only. So does a portal's link, but for its own host."""
        allowed = self.settings.allowed_hosts
        if file and file.portal and not request.restricted:
            return AddressPolicy(
                public_only=True, allowed_hosts=(*allowed, server_of(file.portal.url).host)
            )
        return AddressPolicy(public_only=request.restricted, allowed_hosts=allowed)

    def secret_headers(
        self, request: JobRequest, file: RemoteFile, unit: Unit | None = None
    ) -> Mapping[str, str]:
        uri = unit.source if unit else file.url
        return secret_headers(uri, file, self.settings, request.restricted)


def scratch_room(settings: Settings, scratch: Scratch) -> int:
    free = scratch.free_bytes()
    return min(free, settings.scratch_limit or free)


def scratch_needed(sizes: Sequence[int | None]) -> int:
    """The files, and as much again for their Parquet."""
    return 2 * sum(size or 0 for size in sizes)
