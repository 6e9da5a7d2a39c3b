"""All that Ingest relies on in Celery, kombu and billiard beyond their documented interfaces.

tests/service/jobs/test_celery_internals.py fails when an upgrade moves one of these.
"""

import json
import multiprocessing
import tempfile
from collections.abc import Iterable
from typing import Any

from celery import Celery, bootsteps
from celery.app.trace import setup_worker_optimizations
from kombu.transport import redis as kombu_redis

from ingest.service.jobs.redis_client import TcpConnection, TlsConnection

CRASH_SECONDS = 0.25


class FailoverTransport(kombu_redis.Transport):
    """kombu takes a replica's refusal for a channel's error, and keeps the connection."""

    class Channel(kombu_redis.Channel):
        connection_class = TcpConnection
        connection_class_ssl = TlsConnection


class UnbufferedEvents(bootsteps.StartStopStep):
    """Celery's event buffer can lose what one thread adds while another flushes it."""

    requires = ("celery.worker.consumer.events:Events",)

    def start(self, parent: Any) -> None:
        parent.event_dispatcher.buffer_group = frozenset()


class PromptCrashReports(bootsteps.StartStopStep):
    """Celery looks for dead children every 5 s. A crash must be counted before its lease lapses."""

    requires = ("celery.worker.components:Pool",)

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        hub.call_repeatedly(CRASH_SECONDS, worker.pool.maintain_pool)


def prepare_thread_pool(app: Celery, hostname: str) -> None:
    """What Celery does by itself in each child of a prefork pool."""
    setup_worker_optimizations(app, hostname)


def make_no_temporary_folder() -> None:
    """A prefork pool makes a `pymp-*` folder for a file that it unlinks at once, and leaves it."""
    vars(multiprocessing.current_process())["_config"]["tempdir"] = tempfile.gettempdir()


def crash_cause(error: BaseException) -> str:
    """The "signal 9 (SIGKILL)" in a WorkerLostError."""
    return str(error).partition(" Job:")[0].rpartition(": ")[2]


def keys_of_queue(queue: str) -> list[str]:
    return [prefix + queue for prefix in ("", "_kombu.binding.", "_kombu.binding_permanent.")]


def holds_task(messages: Iterable[str], task_id: str) -> bool:
    """Whether the task is among a queue's messages, or the unacknowledged ones."""
    mark = f'"id": {json.dumps(task_id)}'
    return any(mark in message for message in messages)
