"""`ingest worker`: owns the scratch folder, runs the Celery workers and feeds them leases."""

import gc
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kombu.exceptions import OperationalError
from loky import cpu_count

from ingest.core.errors import BrokerError, IngestError, LeaseLostError
from ingest.core.settings import Settings
from ingest.mirror.runtime import scratch_room
from ingest.service.client import send_sync
from ingest.service.followups.notifications import destinations
from ingest.service.followups.outcome import log_outcome
from ingest.service.jobs.capacity import PLANNERS, Capacity
from ingest.service.jobs.celery_app import point_at
from ingest.service.jobs.connection import QUEUE, Broker, HostRole, key, queue_of
from ingest.service.jobs.digests import Digests
from ingest.service.jobs.job_store import JobStore, UnknownJobError
from ingest.service.jobs.leasing.hosts import Host
from ingest.service.jobs.leasing.outbox import AnyOutbox, OwedItem, take_due
from ingest.tasks import preload
from ingest.tasks.app import app, tasks
from ingest.tasks.large_units import Turns
from ingest.tasks.restarts import Supervised, stop_all
from ingest.tasks.worker import Role, Worker
from ingest.transfer.scratch import Scratch

log = logging.getLogger(__name__)

_MOST_FAILURES = 5
_DRAIN_SECONDS = 20
_NAP = 0.03


def serve(settings: Settings, concurrency: int | None, uses_s3: bool) -> None:
    """Work until SIGTERM or SIGINT."""
    broker = Broker(None, settings)
    destinations(settings)  # A wrong URL is refused now, not on the night that needs it.
    point_at(app, broker.url)
    preload.for_every_worker(app)
    gc.freeze()  # What is loaded by now stays shared with the workers, and is never walked again.
    with Scratch.own(settings.scratch_dir) as scratch:
        _Supervisor(broker, scratch, Capacity.of(cpu_count(), concurrency, uses_s3)).run()


class _Supervisor:
    """It has no threads, so that it can fork a new worker at any time."""

    def __init__(self, broker: Broker, scratch: Scratch, capacity: Capacity) -> None:
        self._broker = broker
        self._settings = broker.settings
        self._scratch = scratch
        self._large_turns = Turns(capacity.processes)
        self._host = Host(broker, scratch.owner, capacity)
        self._sizes: dict[Role, int] = {
            "convert": capacity.converters,
            "sync": PLANNERS,
            "download": capacity.downloads,
        }
        self._workers: dict[Role, Supervised[Worker]] = {}
        self._signals = 0
        self._tick = min(1, self._settings.lease_seconds / 5)
        self._next_tick = self._reap_from = 0.0

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._count_signal)
        try:
            for role, size in self._sizes.items():
                start = partial(
                    Worker, role, size, self._settings, self._scratch, self._large_turns
                )
                self._workers[role] = Supervised(f"The {role} worker", start)
            log.info("Worker %s is up, on Redis at %s.", self._host.name, self._broker.address)
            while not self._signals:
                self._while_connected(self._work)
            self._while_connected(self._drain)
        finally:
            stop_all(self._workers.values())
            with suppress(BrokerError):
                self._host.hand_back("convert")
                self._host.leave()
            for tag in self._scratch.tags():
                self._scratch.discard(tag, keep_resumable=True)

    def _count_signal(self, *_: object) -> None:
        self._signals += 1

    def _while_connected(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (BrokerError, OperationalError) as error:
            log.warning("%s", error)
            # Give every host time to renew its leases before any is taken for lapsed.
            self._reap_from = time.monotonic() + self._settings.lease_seconds
            time.sleep(self._tick)

    def _work(self) -> None:
        with self._broker.reachable(), self._broker.redis.pubsub() as news:
            news.subscribe(key("wake"))
            while not self._signals:
                if time.monotonic() >= self._next_tick:
                    self._keep_house()
                if not self._is_ready():  # What it took now could lapse before it is begun.
                    time.sleep(_NAP)
                    continue
                self._admit()
                if self._host.is_behind:
                    time.sleep(_NAP)  # No converter will idle, and the next units go in a batch.
                first = None
                while not (first or self._signals or time.monotonic() >= self._next_tick):
                    first = news.get_message(timeout=_NAP)
                heard = [first, *iter(news.get_message, None)]
                if any(message and message["data"] == "owed" for message in heard):
                    self._send_owed()

    def _is_ready(self) -> bool:
        return all(each.child and each.child.is_ready() for each in self._workers.values())

    def _admit(self) -> None:
        for token, work in self._host.admit(scratch_room(self._settings, self._scratch)):
            tasks.send_chain(self._host.name, token, work)

    def _keep_house(self) -> None:
        self._next_tick = time.monotonic() + self._tick
        self._revive(self._host.heartbeat())
        if time.monotonic() >= self._reap_from:
            self._host.reap()
        if self._is_ready():
            self._send_owed()
        self._scratch.sweep(adopt=self._host.is_unfinished)
        # Only this thread leases, so a tag that is not held now has no task.
        for tag in self._scratch.tags() - {held.tag for held in self._host.holdings()}:
            if not self._host.is_of_open_job(tag):
                self._scratch.discard(tag, keep_resumable=self._host.is_unfinished(tag))

    def _send_owed(self) -> None:
        Digests(self._broker).gather()
        for outbox, item in take_due(self._broker, time.monotonic() >= self._reap_from):
            with suppress(UnknownJobError, LeaseLostError):  # Redis has lost it, or it is taken.
                self._send(outbox, item)

    def _send(self, outbox: AnyOutbox, item: str) -> None:
        if outbox == "plans":
            send_sync(app, item, JobStore(self._broker).request(item))
            return
        if outbox == "webhooks":  # Every job's end passes through here.
            log_outcome(JobStore(self._broker), item)
            if not self._settings.webhook_url:
                unwanted = OwedItem(self._broker, outbox, item)
                unwanted.claim()
                unwanted.settle()
                return
        # What is quick goes to our threads, so that no alert waits behind a stuck push.
        is_slow = outbox in ("pushes", "upkeep")
        queue = QUEUE if is_slow else queue_of("download", self._host.name)
        tasks.followups[outbox].apply_async((item,), queue=queue)

    def _revive(self, lapsed: set[HostRole]) -> None:
        """Replace a worker that died, or that lets leases lapse while it runs nothing."""
        idle = lapsed and lapsed - {held.role for held in self._host.holdings() if held.running}
        for role, worker in self._workers.items():
            is_stuck = role in idle or bool(worker.child and worker.child.is_stuck_starting())
            if worker.reap(is_stuck):
                self._host.hand_back(role)
            if worker.failures >= _MOST_FAILURES:
                raise IngestError(f"The {role} worker keeps failing. Its errors are above.")
            worker.revive()

    def _drain(self) -> None:
        """Hand downloads back at once, and give finished ones a while to be converted."""
        log.info("Stopping once the finished downloads are converted. Signal again to stop now.")
        stop_all([self._workers["sync"], self._workers["download"]])
        self._host.hand_back("sync")
        self._host.hand_back("download")
        deadline, last_busy = time.monotonic() + _DRAIN_SECONDS, time.monotonic()
        while self._signals == 1 and (holdings := self._host.holdings()):
            self._host.heartbeat()
            if any(held.running for held in holdings):
                last_busy = time.monotonic()
            if time.monotonic() > min(deadline, last_busy + 2):
                break
            time.sleep(_NAP)
