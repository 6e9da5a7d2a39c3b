"""One of a host's three Celery workers, forked from its supervisor."""

import mmap
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Literal

from billiard.exceptions import WorkerLostError
from celery import signals
from celery.utils.log import get_multiprocessing_logger

from ingest.core.errors import BrokerError
from ingest.core.settings import Settings
from ingest.mirror.unit_task import UnitMessage
from ingest.service.fleet_runtime import FleetRuntime
from ingest.service.jobs import celery_internals
from ingest.service.jobs.capacity import MOST_LEASES
from ingest.service.jobs.connection import QUEUE, Broker, queue_of
from ingest.service.jobs.leasing.unit_lease import report_crash
from ingest.tasks import preload
from ingest.tasks.app import app, tasks
from ingest.tasks.large_units import Turns
from ingest.transfer.scratch import Scratch

Role = Literal["sync", "download", "convert"]

_START_TIMEOUT = 60
_EXIT_TIMEOUT = 5
_EXIT_SIGNAL = signal.SIGUSR2


class Worker:
    """The supervisor's handle. All its processes exit when the lifeline between them closes.

    So they also exit when the supervisor is killed with -9.
    """

    _lifelines: ClassVar[list[socket.socket]] = []

    def __init__(
        self, role: Role, concurrency: int, settings: Settings, scratch: Scratch, large_turns: Turns
    ) -> None:
        self._lifeline, theirs = socket.socketpair()
        self._lifelines.append(self._lifeline)
        self._started = time.monotonic()
        self._ready = mmap.mmap(-1, 1)  # One byte that the fork shares.

        def serve() -> None:
            for lifeline in self._lifelines:
                lifeline.close()
            _prepare(role, settings, scratch, large_turns, theirs)
            _serve(role, concurrency, scratch.owner, self._note_ready)

        self._process = multiprocessing.get_context("fork").Process(target=serve, name=role)
        self._process.start()
        theirs.close()

    def _note_ready(self, _consumer: object) -> None:
        self._ready[0] = 1

    def status(self) -> int | None:
        return self._process.exitcode

    def is_ready(self) -> bool:
        """Whether it has begun to take tasks."""
        return bool(self._ready[0])

    def is_stuck_starting(self) -> bool:
        return not self.is_ready() and time.monotonic() - self._started > _START_TIMEOUT

    def ask_to_exit(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def stop(self) -> None:
        """Return once the worker and its pool are gone. Their tasks are simply cut short."""
        self.ask_to_exit()
        self._lifeline.settimeout(_EXIT_TIMEOUT)
        with suppress(OSError):
            self._lifeline.recv(1)
        self._process.kill()
        self._process.join()
        self._lifelines.remove(self._lifeline)
        self._lifeline.close()


def _prepare(
    role: Role, settings: Settings, scratch: Scratch, large_turns: Turns, lifeline: socket.socket
) -> None:
    def begin(**_: object) -> None:
        # Ctrl-C and systemd signal the whole group, but the supervisor decides who stops when.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(_EXIT_SIGNAL, _exit)
        threading.Thread(
            target=_exit_with, args=(lifeline, threading.get_ident()), daemon=True
        ).start()
        tasks.runtime = FleetRuntime(settings, scratch, large_turns.taken)

    if role == "convert":
        preload.for_converters()
        signals.task_failure.connect(
            _crash_reporter(settings), tasks.convert_and_upload, weak=False
        )
    begin()
    signals.worker_process_init.connect(begin, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps Celery's hands off ours.
    if pool_logger := get_multiprocessing_logger():
        pool_logger.propagate = True
    _configure(role, settings)


def _serve(role: Role, concurrency: int, host: str, on_ready: Callable[..., None]) -> None:
    name = f"{role}-{host}@{socket.gethostname()}"
    app.set_current()
    app.set_default()
    if role == "download":
        celery_internals.prepare_thread_pool(app, name)
    celery_internals.make_no_temporary_folder()
    app.WorkController(
        hostname=name,
        queues=[QUEUE if role == "sync" else queue_of(role, host)],
        # Threads share one pool of connections; conversion needs cores, and may crash.
        pool="threads" if role == "download" else "prefork",
        concurrency=MOST_LEASES if role == "download" else concurrency,
        ready_callback=on_ready,
        without_mingle=True,
        without_gossip=True,
    ).start()
    os._exit(1)


def _configure(role: Role, settings: Settings) -> None:
    app.conf.update(
        worker_send_task_events=True,
        worker_enable_remote_control=True,
        worker_lost_wait=celery_internals.CRASH_SECONDS,
        worker_proc_alive_timeout=_START_TIMEOUT,
        worker_disable_rate_limits=True,
        worker_detect_quorum_queues=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_publish_retry_policy={"max_retries": 20, "interval_step": 0.5, "interval_max": 0.5},
    )
    options = app.conf.broker_transport_options
    if role == "sync":
        app.conf.update(worker_prefetch_multiplier=1, worker_disable_prefetch=True)
        # Redelivery matters only to a message of another app, in the moment before its claim.
        options["visibility_timeout"] = settings.max_retry_delay + 60
    else:
        # The host's own queue holds only what it has leased, and leases do the recovery.
        app.conf.worker_prefetch_multiplier = 0
        options["ack_emulation"] = False
    if role == "convert":
        app.steps["worker"].add(celery_internals.PromptCrashReports)
    if role == "download":
        app.steps["consumer"].add(celery_internals.UnbufferedEvents)


def _crash_reporter(settings: Settings) -> Any:
    broker = Broker(None, settings)

    def report(exception: BaseException, args: list[Any], **_: object) -> None:
        if isinstance(exception, WorkerLostError):
            cause = celery_internals.crash_cause(exception)
            with suppress(BrokerError):  # Its lease lapses instead.
                report_crash(broker, UnitMessage.model_validate(args[0]).ticket, cause)

    return report


def _exit_with(lifeline: socket.socket, main_thread: int) -> None:
    with suppress(OSError):
        lifeline.recv(1)
    signal.alarm(_EXIT_TIMEOUT)  # Ends a process whose main thread is stuck.
    signal.pthread_kill(main_thread, _EXIT_SIGNAL)


def _exit(*_: object) -> None:
    """In the main thread, so that the pool cannot replace the children that are leaving too."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)
