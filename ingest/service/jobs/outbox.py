"""Work that is owed beside a job's files. An item is handed out again if its task goes silent."""

import uuid
from contextlib import AbstractContextManager
from typing import get_args

from ingest.core.errors import LeaseLostError
from ingest.service.interfaces import Outbox
from ingest.service.jobs.connection import QUEUE, Broker
from ingest.service.jobs.leasing.keepalive import renewing


def take_due(broker: Broker) -> list[tuple[Outbox, str]]:
    """The items for which the caller must now send a task."""
    taken = broker.run("outbox", "take_due", QUEUE, *get_args(Outbox))
    return [(outbox, item) for outbox, item in taken]


class OwedItem:
    def __init__(self, broker: Broker, outbox: Outbox, item: str) -> None:
        self.outbox = outbox
        self._item = item
        self._broker = broker
        self._task = uuid.uuid4().hex

    def claim(self) -> int:
        starts = self._broker.run("outbox", "claim", self.outbox, self._item, self._task)
        if starts is None:
            raise LeaseLostError
        return int(starts) - 1

    def renewing(self) -> AbstractContextManager[object]:
        def renew() -> None:
            if not self._broker.run("outbox", "renew", self.outbox, self._item, self._task):
                raise LeaseLostError

        return renewing(renew, self._broker.settings.lease_seconds / 5)

    def postpone(self, seconds: float) -> None:
        self._broker.run("outbox", "postpone", self.outbox, self._item, seconds)

    def shelve(self) -> None:
        """Its retries ran out. It gets a new task after the longest wait between retries."""
        settings = self._broker.settings
        seconds = max(settings.max_retry_delay, settings.lease_seconds)
        self._broker.run("outbox", "shelve", self.outbox, self._item, seconds)

    def settle(self) -> None:
        self._broker.run("outbox", "settle", self.outbox, self._item)
