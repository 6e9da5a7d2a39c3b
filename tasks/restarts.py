"""Keeping child processes running: the parts of `ingest up`, and the workers of `ingest worker`."""

import logging
import time
from collections.abc import Callable, Collection
from typing import Generic, Protocol, TypeVar

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_STABLE_SECONDS = 30


class ChildProcess(Protocol):
    def status(self) -> int | None:
        """None while it runs, and negative if a signal killed it."""

    def ask_to_exit(self) -> None: ...

    def stop(self) -> None:
        """Return once it is gone, with its own children."""


Child = TypeVar("Child", bound=ChildProcess)


class Supervised(Generic[Child]):
    """A child that is started again when it ends. `child` is None until then.

    `failures` counts how often in a row it exited by itself. The pause doubles with each.
    """

    def __init__(self, name: str, start: Callable[[], Child]) -> None:
        self.name = name
        self.failures = 0
        self.child: Child | None = start()
        self._start = start
        self._starts_at = time.monotonic()

    def reap(self, is_stuck: bool = False) -> bool:
        """Clear it away if it has ended or `is_stuck`. Returns whether it did."""
        if not self.child or ((status := self.child.status()) is None and not is_stuck):
            return False
        if time.monotonic() - self._starts_at > _STABLE_SECONDS:
            self.failures = 0
        pause = 0.0
        if status is not None and status >= 0:
            pause = min(_FIRST_PAUSE * 2 ** min(self.failures, 10), _LONGEST_PAUSE)
            self.failures += 1
        how = "hangs" if status is None else f"ended with {status}"
        log.warning("%s %s. Restarting in %g s.", self.name, how, pause)
        self.stop()
        self._starts_at = time.monotonic() + pause
        return True

    def revive(self) -> None:
        if not self.child and time.monotonic() >= self._starts_at:
            self.child = self._start()

    def stop(self) -> None:
        if self.child:
            self.child.stop()
        self.child = None


def stop_all(supervised: Collection[Supervised[Child]]) -> None:
    """They are all asked first, so that they leave together."""
    for each in supervised:
        if each.child:
            each.child.ask_to_exit()
    for each in supervised:
        each.stop()
