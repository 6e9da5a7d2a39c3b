"""Questions are answered by a few child processes, so that none can hold up or end the server."""

import logging
import multiprocessing
import signal
from contextlib import suppress
from multiprocessing.connection import Connection

import anyio
from fastapi import HTTPException, Request

from ingest.core.errors import IngestError, PermanentError, UsageError
from ingest.web.explore.answer import PageAnswer, QuestionLimits, Task
from ingest.web.language import gettext as _

log = logging.getLogger(__name__)

AT_ONCE, MOST_WAITING, WAIT_SECONDS = 2, 30, 30


class _Answerer:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=[theirs], daemon=True)
        self.process.start()
        theirs.close()

    def ask(self, task: Task) -> PageAnswer:
        try:
            self._pipe.send(task)
            reply = self._pipe.recv() if self._pipe.poll(task.limits.seconds) else None
        except (EOFError, OSError):
            reason = _("The question could not be answered. The server's log has more.")
            log.warning("The process that answers questions ended, with %s.", self._end())
            raise HTTPException(503, reason) from None
        if isinstance(reply, PageAnswer):
            return reply
        if reply:
            raise reply
        self._end()
        raise UsageError(
            _(
                "The question took over %(seconds)s s, and was stopped. Go back, and ask for "
                "fewer columns, years or states.",
                seconds=task.limits.seconds,
            )
        )

    def _end(self) -> int | None:
        self.process.kill()
        self.process.join()
        return self.process.exitcode


class Answerers:
    """A child starts when it is first needed, and ends with the server."""

    def __init__(self) -> None:
        self.limits = QuestionLimits()
        self._idle: list[_Answerer] = []
        self._turns = anyio.Semaphore(AT_ONCE)

    @property
    def waiting(self) -> int:
        return self._turns.statistics().tasks_waiting

    async def ask(self, request: Request, task: Task) -> PageAnswer:
        """A question that waits for its turn holds no thread, so pages do not queue behind it."""
        is_full = self.waiting >= MOST_WAITING
        with anyio.move_on_after(0 if is_full else WAIT_SECONDS) as waiting:
            await self._turns.acquire()
        busy = HTTPException(
            503,
            _("Too many questions are being answered. Try again in a moment."),
            {"Retry-After": "10"},
        )
        if waiting.cancelled_caught:
            raise busy
        try:
            if await request.is_disconnected():
                raise busy
            return await anyio.to_thread.run_sync(self._ask, task)
        finally:
            self._turns.release()

    def _ask(self, task: Task) -> PageAnswer:
        child = None
        with suppress(IndexError):
            child = self._idle.pop()
        if not (child and child.process.is_alive()):
            child = _Answerer()
        try:
            return child.ask(task)
        finally:
            self._idle.append(child)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    from ingest.web.explore.answering import answer

    with suppress(EOFError, ConnectionError):
        while task := pipe.recv():
            try:
                pipe.send(answer(task))
            except (IngestError, OSError) as error:  # Not every kind can be pickled.
                kind = next(
                    (it for it in (UsageError, PermanentError) if isinstance(error, it)), OSError
                )
                pipe.send(kind(str(error)))
