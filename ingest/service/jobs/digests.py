"""What the next message has to tell, and the messages that are on their way."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from ingest.core.value import Value
from ingest.service.jobs.connection import Broker, key

_LONGEST_WAIT = 3600
_TROUBLE_WAIT = 15
_MOST_EVENTS = 1000
_MESSAGE_LIFE = timedelta(days=1)
# Under a day, so that a nightly mirror's trouble is told every night.
_REMINDER_AFTER = timedelta(hours=20)


class DigestEvent(NamedTuple):
    """A "job" that ended, a "push" that caught up, a lake's "upkeep", or a loaded "config"."""

    kind: str
    id: str


class Message(Value):
    title: str
    body: str
    needs_attention: bool


def unreached(place: int) -> str:
    return (
        f"The message did not reach URL {place + 1} of INGEST_NOTIFY_URLS. "
        "To see why, run: apprise -vv -b test URL"
    )


class Digests:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def gather(self) -> None:
        """Ask for a digest once it is time. With nobody to tell, forget what happened."""
        if self._broker.settings.notify_urls:
            self._broker.run("digests", "gather", _LONGEST_WAIT, _TROUBLE_WAIT)
        else:
            with self._broker.reachable():
                self._broker.redis.delete(key("untold"))

    def untold(self) -> list[DigestEvent]:
        with self._broker.reachable():
            stored = self._broker.redis.zrange(key("untold"), 0, _MOST_EVENTS - 1)
        return [DigestEvent(*each.split(" ", 1)) for each in stored]

    def last_told(self, subject: str) -> str:
        """The fingerprint of its troubles in the last message; empty if it had none."""
        with self._broker.reachable():
            return self._broker.redis.hget(key("troubles"), subject) or ""

    def was_told_lately(self, subject: str) -> bool:
        with self._broker.reachable():
            return bool(self._broker.redis.exists(key("told", subject)))

    def post(
        self,
        events: Sequence[DigestEvent],
        told: Mapping[str, str],
        message: Message | None,
        destinations: int,
    ) -> None:
        """In one step, mark the events as told and owe their message to each destination."""
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline()
            for event in events:
                pipeline.zrem(key("untold"), " ".join(event))
            for subject, troubles in told.items():
                pipeline.hset(key("troubles"), subject, troubles)
                pipeline.set(key("told", subject), 1, ex=_REMINDER_AFTER)
            if message:
                name = uuid.uuid4().hex
                pipeline.set(key("message", name), message.model_dump_json(), ex=_MESSAGE_LIFE)
                pipeline.zadd(
                    key("messages"), {f"{name} {each}": 0 for each in range(destinations)}
                )
            pipeline.execute()

    def message(self, name: str) -> Message | None:
        with self._broker.reachable():
            stored = self._broker.redis.get(key("message", name))
        return Message.model_validate_json(stored) if stored else None
