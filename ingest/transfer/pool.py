"""Connections kept between files. Each holds one of the fleet's slots for as long as it is open."""

import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Protocol, TypeVar, cast

from ingest.errors import TransientError
from ingest.interfaces import Slots
from ingest.settings import Settings

IDLE_SECONDS = 3.0
# A busy connection gives way to another process this often, so that none starves.
TURN_SECONDS = 2.0
_POLL_SECONDS = 0.05


class ServerFullError(TransientError):
    """The server takes no more clients."""


class DroppedError(TransientError):
    """The server hung up instead of answering, as it does with connections that sat idle."""


class Session(Protocol):
    @property
    def is_reusable(self) -> bool: ...

    def close(self) -> None:
        """Never raises."""


S = TypeVar("S", bound=Session)
T = TypeVar("T")


@dataclass(eq=False)
class _Slot:
    """One claim on a slot: first in line, then granted, then with a session."""

    origin: str
    kind: Hashable
    claim: str = field(default_factory=lambda: secrets.token_hex(8))
    granted: bool = False
    lapsed: bool = False
    session: Session | None = None
    idle_since: float | None = None
    turn_ends: float = 0.0


class Pool:
    def __init__(self, settings: Settings, slots: Slots) -> None:
        self._settings = settings
        self._slots = slots
        self._changed = threading.Condition()
        self._seats: list[_Slot] = []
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
            seat = self._wait_for_seat(origin, kind, on_wait)
            reused = seat.session is not None
            try:
                seat.session = session = cast(S, seat.session) if reused else connect()
                begun = begin(session)
                break
            except BaseException as error:
                is_full = isinstance(error, ServerFullError)
                crowded = is_full and self._slots.shrink(origin, seat.claim)
                self._vacate(seat)
                if not crowded and not (reused and isinstance(error, DroppedError)):
                    raise
        try:
            yield session, begun
        except BaseException:
            self._vacate(seat)
            raise
        if session.is_reusable and not self._must_give_way(seat):
            with self._changed:
                seat.idle_since = monotonic()
                self._changed.notify_all()
        else:
            self._vacate(seat)

    def close(self) -> None:
        """Close idle sessions now, and the others as they come back."""
        self._closed = True
        self._close_idle(lambda _: True)

    def _wait_for_seat(self, origin: str, kind: Hashable, on_wait: Callable[[], None]) -> _Slot:
        mine, pulsed = _Slot(origin, kind), monotonic()
        try:
            while True:
                with self._changed:
                    idle = self._take_idle(origin, kind)
                    in_line = idle is None and self._join_line(mine)
                if idle and idle.kind == kind:
                    return idle
                if idle:
                    self._vacate(idle)
                    continue
                if in_line and self._slots.take(origin, mine.claim):
                    mine.granted, mine.turn_ends = True, monotonic() + TURN_SECONDS
                    return mine
                with self._changed:
                    if not self._idle(origin):
                        self._changed.wait(_POLL_SECONDS)
                if monotonic() - pulsed > 0.5:
                    on_wait()
                    pulsed = monotonic()
        finally:
            if not mine.granted and mine in self._seats:
                self._vacate(mine)

    def _idle(self, origin: str) -> list[_Slot]:
        return [s for s in self._seats if s.origin == origin and s.idle_since is not None]

    def _take_idle(self, origin: str, kind: Hashable) -> _Slot | None:
        """The freshest idle seat, of this kind if there is one."""
        seat = max(self._idle(origin), key=lambda s: (s.kind == kind, s.idle_since), default=None)
        if seat:
            seat.idle_since = None
        return seat

    def _join_line(self, seat: _Slot) -> bool:
        """Threads beyond the limit wait here, where they do not make our own sessions close."""
        if seat in self._seats:
            return True
        limit = self._settings.host_connections
        if sum(other.origin == seat.origin for other in self._seats) >= limit:
            return False
        self._seats.append(seat)
        if self._keeper is None:
            self._keeper = threading.Thread(target=self._keep, name="pool-keeper", daemon=True)
            self._keeper.start()
        return True

    def _must_give_way(self, seat: _Slot) -> bool:
        if seat.lapsed or self._closed:
            return True
        if monotonic() < seat.turn_ends:
            return False
        seat.turn_ends = monotonic() + TURN_SECONDS
        return self._slots.wanted(seat.origin)

    def _vacate(self, seat: _Slot) -> None:
        if seat.session:
            seat.session.close()
        seat.granted = False
        self._slots.release(seat.origin, seat.claim)
        with self._changed:
            self._seats.remove(seat)
            self._changed.notify_all()

    def _close_idle(self, is_due: Callable[[_Slot], bool]) -> None:
        for seat in self._seats.copy():
            if seat.idle_since is None or not is_due(seat):
                continue
            with self._changed:
                taken, seat.idle_since = seat.idle_since is not None, None
            if taken:
                self._vacate(seat)

    def _is_spare(self, seat: _Slot) -> bool:
        idle = monotonic() - (seat.idle_since or monotonic())
        return idle > IDLE_SECONDS or (idle > _POLL_SECONDS and self._slots.wanted(seat.origin))

    def _keep(self) -> None:
        """Close idle sessions and renew claims, for as long as there are any."""
        renewed = monotonic()
        while True:
            with self._changed:
                if not self._seats:
                    self._keeper = None
                    return
            sleep(_POLL_SECONDS)
            self._close_idle(self._is_spare)
            if monotonic() - renewed > self._settings.lease_seconds / 4:
                renewed = monotonic()
                for seat in self._seats.copy():
                    self._renew(seat)

    def _renew(self, seat: _Slot) -> None:
        if not seat.granted:
            return
        seat.lapsed = not self._slots.take(seat.origin, seat.claim)
        if not seat.granted:  # Vacated meanwhile, so that call made a new claim.
            self._slots.release(seat.origin, seat.claim)
