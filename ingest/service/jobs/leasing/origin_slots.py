"""The fleet's limit on connections to each origin."""

from contextlib import suppress

from ingest.core.errors import BrokerError
from ingest.service.jobs.connection import Broker

FULL_SECONDS = 30


class FleetSlots:
    """While Redis is away no slot is given, and those not released lapse by themselves."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._limit = broker.settings.host_connections

    def take(self, origin: str, claim: str) -> bool:
        return self._ask("take", origin, claim, self._limit)

    def release(self, origin: str, claim: str) -> None:
        self._ask("release", origin, claim)

    def wanted(self, origin: str) -> bool:
        return self._ask("wanted", origin, self._limit)

    def shrink(self, origin: str, claim: str) -> bool:
        return self._ask("shrink", origin, claim, self._limit, FULL_SECONDS)

    def _ask(self, operation: str, *arguments: str | int) -> bool:
        with suppress(BrokerError):
            return bool(self._broker.run("slots", operation, *arguments))
        return False
