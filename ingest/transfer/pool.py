"""Connections kept between files. Each holds one of the fleet's slots for as long as it is open.

INGEST_HOST_CONNECTIONS is enforced in three places, each for its own reason:

- The job's queue (`hosts.lua`) starts no more units for an origin than the limit, so that workers
  take other origins' files and do not sit waiting. Only one small FTP file may wait here, ready.
- The slots in Redis (`slots.lua`) are the limit itself. They also count what the queue cannot see:
  listings, the hosts that redirects lead to, and idle connections.
- `Pool._join_line` keeps a process's surplus threads out of the line in Redis. There they would
  look like another process waiting, and make this one close the connections that they could reuse.
"""

import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, sleep
from typing import Protocol, TypeVar, cast

from ingest.core.errors import TransientError
from ingest.core.interfaces import Slots
from ingest.core.settings import Settings

IDLE_SECONDS = 3.0
# A busy connection gives way to another process this often, so that none starves.
TURN_SECONDS = 2.0
_POLL_SECONDS = 0.05


class ServerFullError(TransientError):
    """The server takes no more clients."""


class DroppedError(TransientError):
    """The server hung up instead of answering, as it does with connections that sat idle."""


class PooledSession(Protocol):
    @property
    def is_reusable(self) -> bool: ...

    def close(self) -> None:
        """Never raises."""


S = TypeVar("S", bound=PooledSession)
T = TypeVar("T")


@dataclass(eq=False)
class _Slot:
    """One claim on a slot: first in line, then granted, then with a session."""

    origin: str
    kind: Hashable
    claim: str = field(default_factory=lambda: secrets.token_hex(8))
    granted: bool = False
    lapsed: bool = False
    session: PooledSession | None = None
    idle_since: float | None = None
    turn_ends: float = 0.0


class Pool:
    def __init__(self, settings: Settings, slots: Slots) -> None:
        self._settings = settings
        self._fleet_slots = slots
        self._changed = threading.Condition()
        self._held: list[_Slot] = []
        self._keeper: threading.Thread | None = None
        self._closed = False

    @contextmanager
    def use(
        self,
        origin: str,
        kind: Hashable,
        connect: Callable[[], S],
        begin: Callable[[S], T],
        on_wait: Callable[[], None],
    ) -> Iterator[tuple[S, T]]:
        """Lend a session on which `begin` has worked. Only calls of one `kind` share sessions.

        Neither a kept session found dead nor a server that our own fleet fills is a failure.
        """
        while True:
            slot = self._wait_for_slot(origin, kind, on_wait)
            reused = slot.session is not None
            try:
                slot.session = session = cast(S, slot.session) if reused else connect()
                begun = begin(session)
                break
            except BaseException as error:
                is_full = isinstance(error, ServerFullError)
                crowded = is_full and self._fleet_slots.shrink(origin, slot.claim)
                self._release(slot)
                if not crowded and not (reused and isinstance(error, DroppedError)):
                    raise
        try:
            yield session, begun
        except BaseException:
            self._release(slot)
            raise
        if session.is_reusable and not self._must_give_way(slot):
            with self._changed:
                slot.idle_since = monotonic()
                self._changed.notify_all()
        else:
            self._release(slot)

    def close(self) -> None:
        """Close idle sessions now, and the others as they come back."""
        self._closed = True
        # Side by side, since each may wait a round trip for its server to hang up.
        slots = self._withdraw_idle(lambda _: True)
        threads = [threading.Thread(target=self._release, args=[slot]) for slot in slots]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _wait_for_slot(self, origin: str, kind: Hashable, on_wait: Callable[[], None]) -> _Slot:
        mine, reported = _Slot(origin, kind), monotonic()
        try:
            while True:
                with self._changed:
                    idle = self._take_idle(origin, kind)
                    in_line = idle is None and self._join_line(mine)
                if idle and idle.kind == kind:
                    return idle
                if idle:
                    self._release(idle)
                    continue
                if in_line and self._fleet_slots.take(origin, mine.claim):
                    mine.granted, mine.turn_ends = True, monotonic() + TURN_SECONDS
                    return mine
                with self._changed:
                    if not self._idle(origin):
                        self._changed.wait(_POLL_SECONDS)
                if monotonic() - reported > 0.5:
                    on_wait()
                    reported = monotonic()
        finally:
            if not mine.granted and mine in self._held:
                self._release(mine)

    def _idle(self, origin: str) -> list[_Slot]:
        return [s for s in self._held if s.origin == origin and s.idle_since is not None]

    def _take_idle(self, origin: str, kind: Hashable) -> _Slot | None:
        """The freshest idle slot, of this kind if there is one."""
        slot = max(self._idle(origin), key=lambda s: (s.kind == kind, s.idle_since), default=None)
        if slot:
            slot.idle_since = None
        return slot

    def _join_line(self, slot: _Slot) -> bool:
        """Threads beyond the limit wait here, where they do not make our own sessions close."""
        if slot in self._held:
            return True
        limit = self._settings.host_connections
        if sum(other.origin == slot.origin for other in self._held) >= limit:
            return False
        self._held.append(slot)
        if self._keeper is None:
            self._keeper = threading.Thread(target=self._keep, name="pool-keeper", daemon=True)
            self._keeper.start()
        return True

    def _must_give_way(self, slot: _Slot) -> bool:
        if slot.lapsed or self._closed:
            return True
        if monotonic() < slot.turn_ends:
            return False
        slot.turn_ends = monotonic() + TURN_SECONDS
        return self._fleet_slots.wanted(slot.origin)

    def _release(self, slot: _Slot) -> None:
        if slot.session:
            slot.session.close()
        slot.granted = False
        self._fleet_slots.release(slot.origin, slot.claim)
        with self._changed:
            self._held.remove(slot)
            self._changed.notify_all()

    def _withdraw_idle(self, is_due: Callable[[_Slot], bool]) -> Iterator[_Slot]:
        for slot in self._held.copy():
            if slot.idle_since is None or not is_due(slot):
                continue
            with self._changed:
                taken, slot.idle_since = slot.idle_since is not None, None
            if taken:
                yield slot

    def _is_spare(self, unwanted: set[str], slot: _Slot) -> bool:
        """`unwanted` gathers the origins for which no other process waits, to ask only once."""
        idle = monotonic() - (slot.idle_since or monotonic())
        if idle <= _POLL_SECONDS or idle > IDLE_SECONDS:
            return idle > IDLE_SECONDS
        if slot.origin not in unwanted and self._fleet_slots.wanted(slot.origin):
            return True
        unwanted.add(slot.origin)
        return False

    def _keep(self) -> None:
        """Close idle sessions and renew claims, for as long as there are any."""
        renewed = monotonic()
        while True:
            with self._changed:
                if not self._held:
                    self._keeper = None
                    return
            sleep(_POLL_SECONDS)
            for slot in self._withdraw_idle(partial(self._is_spare, set())):
                self._release(slot)
            if monotonic() - renewed > self._settings.lease_seconds / 4:
                renewed = monotonic()
                for slot in self._held.copy():
                    self._renew(slot)

    def _renew(self, slot: _Slot) -> None:
        if not slot.granted:
            return
        slot.lapsed = not self._fleet_slots.take(slot.origin, slot.claim)
        if not slot.granted:  # Released meanwhile, so that call made a new claim.
            self._fleet_slots.release(slot.origin, slot.claim)
