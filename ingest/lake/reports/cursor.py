"""A cursor of `changes`: a summary, of bounded size, of the events that a consumer has seen.

A lake has no log that puts its writers in order. A time would miss the writer whose clock is
behind, and the commit that lands while the manifests are being listed. So a cursor describes the
set of seen events itself, and times only help to guess that set:

- `cells` are an invertible Bloom filter of the set. Against a guess, it names the events on which
  the guess is wrong, if they are at most about 80, and it proves the answer right.
- `checkpoints` sum up the set as far as its last event, its 2nd last, its 4th last and so on.
  When the filter overflows, the newest one that still holds says from where to repeat.
"""

import base64
import struct
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from itertools import accumulate
from operator import xor
from typing import NamedTuple, Self

from ingest.core.errors import UsageError

_PREFIX = "c1."
_TABLES, _WIDTH = 4, 32
_HEAD = struct.Struct(f">I{_TABLES * _WIDTH}Q")
_CHECKPOINT = struct.Struct(">qQQQ")
_LARGEST = _HEAD.size + 64 * _CHECKPOINT.size


class Event(NamedTuple):
    """A publication or a retirement: its time in microseconds, and 64 bits that identify it."""

    time: int
    id: int


class _Checkpoint(NamedTuple):
    time: int
    id: int
    events: int
    checksum: int

    def cut(self, events: Sequence[Event]) -> Sequence[Event]:
        return events[: bisect_right(events, Event(self.time, self.id))]


class Seen(NamedTuple):
    """`ids` may lack events that were seen, but never has one that was not.

    `is_reset` says that the lake no longer has some events that were seen.
    """

    ids: set[int]
    is_reset: bool = False


class Cursor(NamedTuple):
    """`scope` stands for the dataset that was asked for. Events are always given in order."""

    scope: int
    cells: Sequence[int]
    checkpoints: Sequence[_Checkpoint]

    @classmethod
    def of(cls, scope: int, seen: Sequence[Event]) -> Self:
        checksums = list(accumulate((event.id for event in seen), xor))
        places = [len(seen) - 2**power for power in range(len(seen).bit_length())]
        checkpoints = [
            _Checkpoint(seen[at].time, seen[at].id, at + 1, checksums[at]) for at in places
        ]
        return cls(scope, _toggled([0] * _TABLES * _WIDTH, _ids(seen)), checkpoints)

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            packed = base64.urlsafe_b64decode(text.strip().removeprefix(_PREFIX) + "==")
            inflater = zlib.decompressobj()
            body = inflater.decompress(packed, _LARGEST)
            if inflater.eof and not inflater.unused_data:
                scope, *cells = _HEAD.unpack_from(body)
                rest = _CHECKPOINT.iter_unpack(body[_HEAD.size :])
                return cls(scope, cells, [_Checkpoint(*fields) for fields in rest])
        except (ValueError, zlib.error, struct.error):
            pass
        raise UsageError(
            "That is not a cursor, or it was cut short. Give the whole `cursor` of the last "
            "answer, or none to start from the beginning."
        )

    def __str__(self) -> str:
        body = _HEAD.pack(self.scope, *self.cells)
        body += b"".join(_CHECKPOINT.pack(*checkpoint) for checkpoint in self.checkpoints)
        return _PREFIX + base64.urlsafe_b64encode(zlib.compress(body)).decode().rstrip("=")

    def seen(self, events: Sequence[Event]) -> Seen:
        """Which of the lake's present events this cursor covers."""
        known = _ids(events)
        cuts = [checkpoint.cut(events) for checkpoint in self.checkpoints]
        for guess in map(_ids, [*cuts, []]):
            if (wrong := _peel(_toggled(self.cells, guess), known)) is not None:
                return Seen(guess ^ wrong)
        for checkpoint, cut in zip(self.checkpoints, cuts, strict=True):
            # Late events make a cut longer. If it is not, events have been lost.
            if len(cut) <= checkpoint.events:
                if reduce(xor, _ids(cut), 0) == checkpoint.checksum:
                    return Seen(_ids(cut))
                return Seen(set(), is_reset=True)
        return Seen(set())


def _ids(events: Iterable[Event]) -> set[int]:
    return {event.id for event in events}


def _places(id: int) -> list[int]:
    return [table * _WIDTH + (id >> 8 * table) % _WIDTH for table in range(_TABLES)]


def _toggled(cells: Sequence[int], ids: Iterable[int]) -> list[int]:
    """Adding an event to the filter and taking it out are the same XOR."""
    result = list(cells)
    for id in ids:
        for place in _places(id):
            result[place] ^= id
    return result


def _peel(cells: list[int], known: Collection[int]) -> set[int] | None:
    """The events in a filter, or None if it has too many. A cell with one event equals its id."""
    found: set[int] = set()
    while alone := {cell for cell in cells if cell in known} - found:
        found |= alone
        cells = _toggled(cells, alone)
    return None if any(cells) else found
