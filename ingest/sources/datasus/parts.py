"""Choosing, among all the files of one place and period, those that hold each row once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ingest.core.findings import Finding, note
from ingest.core.model import Entry
from ingest.sources.datasus.names import Name, part_number
from ingest.sources.folders import age_key

# The parts of real months are written within 10 minutes of each other.
_MAX_SPREAD_HOURS = 6
# A month with a part less than the one before it nearly always has over this share of its bytes.
_LEAST_SHARE = 0.9
# Of one table in several forms, the .dbc is smallest and carries a checksum.
_BEST_FIRST = ("DBC", "ZIP", "DBF")


class OfferedFile(NamedTuple):
    entry: Entry
    name: Name
    preliminary: bool


class Choice(NamedTuple):
    """`left` pairs each file not taken with the reason."""

    taken: list[OfferedFile]
    left: list[tuple[OfferedFile, str]]
    notes: list[Finding]
    hold: str | None


def choose(offers: Sequence[OfferedFile], is_copy: bool = False) -> Choice:
    """A copy's times may be those of the copying, so they do not show which file is newer."""
    if len(offers) == 1 and not offers[0].name.part:  # Nearly every month of 180,000.
        return Choice([offers[0]], [], [], None)
    left: list[tuple[OfferedFile, str]] = []
    notes = []

    def age(files: Sequence[OfferedFile]) -> float:
        return 0 if is_copy else min(age_key(file.entry) for file in files)

    def leave(losers: Sequence[OfferedFile], winners: Sequence[OfferedFile], what: str) -> None:
        left.extend((loser, f"Left for {what} {_listed(winners)}.") for loser in losers)
        if losers and age(losers) < age(winners):
            kind = "preliminary " if losers[0].preliminary > winners[0].preliminary else ""
            cause = f"The {kind}{_listed(losers)} is newer than {what} {_listed(winners)}"
            remedy = "Add release=preliminary to take it." if kind else ""
            notes.append(note("newer-left", f"{cause}, which was taken.", remedy))

    final = [offer for offer in offers if not offer.preliminary]
    if final:
        leave([offer for offer in offers if offer.preliminary], final, "the final")
    by_part: dict[tuple[str, int], list[OfferedFile]] = {}
    for offer in final or offers:
        by_part.setdefault(_position(offer), []).append(offer)
    sets: dict[str, list[OfferedFile]] = {}
    for (style, _), copies in sorted(by_part.items()):
        copies.sort(key=lambda copy: (_BEST_FIRST.index(copy.name.extension), age([copy])))
        leave(copies[1:], copies[:1], "its twin")
        sets.setdefault(style, []).append(copies[0])
    # In a tie the parts win: a whole file is what gets left behind.
    taken, *stale = sorted(sets.values(), key=lambda files: (age(files), not files[0].name.part))
    for files in stale:
        leave(files, taken, "the parts" if is_copy else "the newer")
    return Choice(taken, left, notes, _doubt(taken) if taken[0].name.part else None)


def doubt_of_last_part(
    parts: Sequence[OfferedFile], before: Sequence[OfferedFile], size_of: Callable[[Entry], int]
) -> str | None:
    """Why a copy may lack the last part of a month, given the files of the month `before` it."""
    if not 1 < len(parts) < len(before):
        return None
    size, usual = (sum(size_of(each.entry) for each in files) for files in (parts, before))
    if size >= _LEAST_SHARE * usual:
        return None
    return (
        f"The copy may lack a last part: it has {_listed(parts)}, with {size:,} bytes, and the"
        f" month before has {len(before)} parts, with {usual:,}."
    )


def _position(offer: OfferedFile) -> tuple[str, int]:
    part = offer.name.part
    if not part:
        return "whole", 0
    return "numbered" if part.startswith("_") else "lettered", part_number(part)


def _listed(offers: Sequence[OfferedFile]) -> str:
    return ", ".join(offer.entry.name for offer in offers)


def _doubt(parts: Sequence[OfferedFile]) -> str | None:
    """Why these may not be all the parts. Nothing at the origin says how many there are."""
    numbers = [part_number(part.name.part) for part in parts]
    first = parts[0].name
    missing = [
        first.stem + (f"_{number}" if first.part.startswith("_") else chr(ord("a") + number - 1))
        for number in range(1, numbers[-1])
        if number not in numbers
    ]
    if missing:
        return f"A part is missing: the origin lists {_listed(parts)} but not {', '.join(missing)}."
    if len(parts) == 1:
        return f"The origin lists only the first part, {_listed(parts)}; a split month has more."
    ages = [age_key(part.entry) for part in parts]
    hours = (max(ages) - min(ages)) / 3600
    if hours > _MAX_SPREAD_HOURS:
        return (
            f"The parts {_listed(parts)} were written {hours:,.1f} hours apart,"
            " so they may belong to different versions."
        )
    return None
