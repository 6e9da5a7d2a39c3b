"""The jobs whose end has yet to be told. Each is taken again if its delivery goes silent."""

from ingest.jobs.connection import Broker, key


class Webhooks:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._silence = 2 * broker.settings.lease_seconds

    def take_due(self) -> list[str]:
        return list(self._broker.run("jobs", "take_webhooks", self._silence))

    def is_owed(self, job: str) -> bool:
        with self._broker.reachable():
            return self._broker.redis.zscore(key("webhooks"), job) is not None

    def postpone(self, job: str, seconds: float) -> None:
        self._broker.run("jobs", "postpone_webhook", job, seconds + self._silence)

    def settle(self, job: str) -> None:
        with self._broker.reachable():
            self._broker.redis.zrem(key("webhooks"), job)
