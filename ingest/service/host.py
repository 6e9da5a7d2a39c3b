"""What one process of a host keeps between tasks: the mirror's connections, and Redis."""

from ingest.core.settings import Settings
from ingest.mirror.runtime import Runtime
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.origin_slots import FleetSlots
from ingest.transfer.scratch import Scratch

# Ten seconds: a finished download should outlive a restart of Redis.
_RESENDS = 20


class HostRuntime(Runtime):
    def __init__(self, settings: Settings, scratch: Scratch) -> None:
        super().__init__(settings, scratch, FleetSlots(Broker(None, settings)))
        self.host = scratch.owner
        self.broker = Broker(None, settings, _RESENDS)
        self.job_store = JobStore(self.broker)
