"""What one worker process keeps between tasks."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ingest.core.interfaces import OriginClient, Slots
from ingest.core.model import AddressPolicy, RemoteFile, Unit
from ingest.core.settings import Settings
from ingest.core.urls import server_of
from ingest.lake.writer import LakeWriter
from ingest.mirror.request import JobRequest
from ingest.sources.registry import secret_headers
from ingest.transfer.network import Network
from ingest.transfer.scratch import Scratch


class Runtime:
    def __init__(self, settings: Settings, scratch: Scratch, slots: Slots) -> None:
        self.settings = settings
        self.scratch = scratch
        self.network = Network(settings, slots)
        self._open_writer = lru_cache(maxsize=16)(LakeWriter)
        self._writer_lock = threading.Lock()

    def lake_writer(self, location: str) -> LakeWriter:
        with self._writer_lock:
            return self._open_writer(location)

    def client(self, request: JobRequest) -> OriginClient:
        return self.client_under(self.policy(request))

    def client_under(self, policy: AddressPolicy) -> OriginClient:
        return self.network.client(policy)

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
