"""Work that is owed: a job's planning, and what follows a job. See outbox.lua."""

from typing import Literal, get_args

from ingest.service.interfaces import Outbox
from ingest.service.jobs.connection import QUEUE, Broker
from ingest.service.jobs.leasing.lease import RedisLease

AnyOutbox = Literal["plans", Outbox]


def take_due(broker: Broker, with_lapsed: bool = True) -> list[tuple[AnyOutbox, str]]:
    """The items for which the caller must now send a task."""
    taken = broker.run("outbox", "take_due", QUEUE, int(with_lapsed), *get_args(AnyOutbox))
    return [(outbox, item) for outbox, item in taken]


class OwedItem(RedisLease):
    def __init__(self, broker: Broker, outbox: Outbox, item: str) -> None:
        super().__init__(broker, "outbox", outbox, item)
        self.outbox = outbox

    def claim(self) -> int:
        return int(self._run("claim"))

    def postpone(self, seconds: float) -> None:
        self._run("postpone", seconds)

    def shelve(self) -> None:
        """It gets a new task after the longest wait between retries."""
        settings = self._broker.settings
        self._run("shelve", max(settings.max_retry_delay, settings.lease_seconds))

    def settle(self) -> None:
        self._run("settle")
