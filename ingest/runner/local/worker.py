"""A Celery app whose messages go to threads of this process, in place of a broker and a worker."""

import heapq
import itertools
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from time import monotonic
from typing import Any

from celery.app.trace import build_tracer
from celery.backends.base import DisabledBackend
from celery.exceptions import Retry

from ingest.core.errors import IngestError
from ingest.service.jobs.celery_app import PrivateCelery

Call = Callable[[], None]


class LocalCelery(PrivateCelery):
    """Celery's own tracer runs each task, and so sends its retries and the rest of its chain.

    Celery's eager mode would ignore `countdown`, and would run one task at a time.
    """

    def __init__(self, most_threads: Callable[[str], int]) -> None:
        """`most_threads` gives the size of a queue's pool."""
        super().__init__()
        self.conf.result_backend_thread_safe = True
        self.failure: BaseException | None = None
        self._most_threads = most_threads
        self._changed = threading.Condition()
        self._pools: dict[str, _Threads] = {}
        self._delayed: list[tuple[float, int, str, Call]] = []
        self._order = itertools.count()
        self._running = 0
        self._is_stopped = False
        self._tracer = cache(self._new_tracer)

    def send_task(self, *arguments: Any, **options: Any) -> Any:
        name, args, kwargs = arguments
        queue: str = options.get("queue") or self.conf.task_default_queue
        request = {
            "id": options.get("task_id") or str(uuid.uuid4()),
            "retries": options.get("retries", 0),
            "chain": options.get("chain"),
            "delivery_info": {"exchange": "", "routing_key": queue},
        }
        call: Call = partial(self._trace, name, args or (), kwargs or {}, request)
        with self._changed:
            if countdown := options.get("countdown"):
                due: float = monotonic() + countdown
                heapq.heappush(self._delayed, (due, next(self._order), queue, call))
                self._changed.notify()
            else:
                self._start(queue, call)

    def serve(self, seconds: float) -> bool:
        """Start the retries that fall due within `seconds`. False as soon as no task is left."""
        deadline = monotonic() + seconds
        with self._changed:
            while (self._running or self._delayed) and not self.failure:
                if self._delayed and self._delayed[0][0] <= monotonic():
                    self._start(*heapq.heappop(self._delayed)[2:])
                elif monotonic() >= deadline:
                    return True
                else:
                    due = self._delayed[0][0] if self._delayed else deadline
                    self._changed.wait(min(deadline, due) - monotonic())
        return False

    def stop(self, patience: float) -> None:
        """Start no more tasks. One that outlasts our `patience` ends by itself."""
        with self._changed:
            self._is_stopped = True
            for pool in self._pools.values():
                pool.close()
            self._changed.wait_for(lambda: not self._running, patience)

    def _get_backend(self) -> Any:
        return DisabledBackend(self)  # Looking it up by name would read every installed package.

    def _new_tracer(self, name: str) -> Any:
        task = self.tasks[name]
        task.resultrepr_maxsize = 1  # Nobody watches, and describing a result is slow.
        return build_tracer(name, task, app=self, eager=True, propagate=True)

    def _start(self, queue: str, call: Call) -> None:
        if self._is_stopped:
            return
        if queue not in self._pools:
            self._pools[queue] = _Threads(queue, self._most_threads(queue))
        self._running += 1
        self._pools[queue].submit(call)

    def _trace(self, name: str, args: Any, kwargs: Any, request: dict[str, Any]) -> None:
        try:
            with suppress(Retry, IngestError):  # The task has put these in the job's report.
                if not self._is_stopped:
                    self._tracer(name)(request["id"], args, kwargs, request)
        except BaseException as error:  # noqa: BLE001 (the caller's thread raises it)
            self.failure = self.failure or error
        with self._changed:
            self._running -= 1
            if self.failure or not self._running:
                self._changed.notify()


class _Threads:
    """Unlike a ThreadPoolExecutor's, they do not keep Ctrl-C waiting for a stalled download."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most = name, most
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._count = 0

    def submit(self, call: Call) -> None:
        self._calls.put(call)
        if self._count < self._most and not self._idle.acquire(blocking=False):
            self._count += 1
            threading.Thread(target=self._work, name=self._name, daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            call()
            self._idle.release()
