"""Choosing a column's type from every value that it has."""

import struct
from typing import NamedTuple

import pyarrow as pa

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import Types
from ingest.formats import _core
from ingest.formats.batches import Cells, Series
from ingest.formats.columns.arrow import FITS, MISFIT
from ingest.formats.columns.types import (
    DATED,
    MAX_DIGITS,
    MIXED,
    NUMBER,
    NUMERIC,
    TEXT,
    ColumnType,
    Kind,
    Notation,
    notations,
    widen,
)

# A float keeps any 15 digits. It may take 17 to write one down.
_EXACT_DIGITS, _FLOAT_DIGITS = 15, 17
# A column with more distinct values is a measure, and not a list of codes.
_MAX_CODES = 100_000
_ANY_NUMBER = NUMBER._replace(notation=Notation.EITHER_MARK)
_GUESSES = tuple(
    ColumnType(kind, notation, strict=True)
    for kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
    for notation in notations(kind)
)
_NOTATION_NAMES = {
    Notation.POINT: "a decimal point",
    Notation.COMMA: "a decimal comma",
    Notation.YMD: "the year first",
    Notation.DMY: "the day first",
    Notation.MDY: "the month first",
}


class _Measure(NamedTuple):
    """Measure of core/core.h. Counts are of distinct values."""

    fits: int = 0
    misfits: int = 0
    whole_digits: int = 0
    scale: int = 0
    significant_digits: int = 0
    marked: int = False
    floating: int = False
    beyond_int64: int = False


class _Spellings:
    """Finds two texts that are one number, as the codes 250.1 and 250.10 would be."""

    def __init__(self) -> None:
        self._seen: str | None = ""  # joined, to take little memory; None once it is settled
        self.merge = False

    def add(self, cells: Cells, number: ColumnType) -> None:
        if cells.distinct_count > _MAX_CODES:
            self._seen = None
        if self._seen is None or number == TEXT:
            return
        texts = list({*self._seen.split("|"), *map(str.strip, cells.distinct())} - {""})
        values, _ = _core.read_values(Cells.of(texts).strings, number)
        size = 16 if number.kind is Kind.DECIMAL else 8
        self.merge = len(set(struct.iter_unpack(f"{size}s", values))) < len(texts)
        self._seen = None if self.merge or len(texts) > _MAX_CODES else "|".join(texts)


class _Trial:
    """How the values so far have fared under one type."""

    def __init__(self, column_type: ColumnType) -> None:
        self.column_type = column_type
        self.measure = _Measure()
        self.spellings = _Spellings()

    def add(self, cells: Cells) -> None:
        column_type, old = self.column_type, self.measure
        new = _Measure()
        if column_type.kind in NUMERIC:
            new = _Measure(*_core.measure(cells.strings, column_type._replace(kind=Kind.FLOAT)))
        if column_type.kind is not Kind.NUMBER:
            fits = _core.read_values(cells.strings, column_type)[1]
            marked = new.marked or column_type.kind not in NUMERIC
            new = _Measure(fits.count(FITS), fits.count(MISFIT), marked=marked)
        counts = old.fits + new.fits, old.misfits + new.misfits
        self.measure = _Measure(*counts, *map(max, old[2:], new[2:]))
        if column_type.kind is Kind.NUMBER and column_type.strict and not self.measure.misfits:
            self.spellings.add(cells, self.result())

    def result(self) -> ColumnType:
        """A number gets the plainest type that changes no value."""
        column_type, found = self.column_type, self.measure
        if column_type.kind is not Kind.NUMBER:
            return column_type
        if not found.fits or self.spellings.merge:
            return TEXT
        if not (found.scale or found.floating):
            if not found.beyond_int64:
                return column_type._replace(kind=Kind.INTEGER)
            if column_type.strict:
                return TEXT  # so long a run of digits is an identifier
        elif found.significant_digits <= _EXACT_DIGITS or (
            found.significant_digits <= _FLOAT_DIGITS
            and (found.floating or (not column_type.strict and found.whole_digits <= _EXACT_DIGITS))
        ):
            return column_type._replace(kind=Kind.FLOAT)
        if found.whole_digits + found.scale > MAX_DIGITS:
            return TEXT
        return column_type._replace(kind=Kind.DECIMAL, precision=MAX_DIGITS, scale=found.scale)


class Profile:
    """One column of the output. `declared` is the user's type, in each notation that it allows."""

    def __init__(self, name: str, types: Types, declared: tuple[ColumnType, ...]) -> None:
        self.name = name
        self.has_values = False
        self._types = types
        self._declared = declared
        self._stated: ColumnType | None = None
        self._native: pa.DataType | None = None
        self._has_points = False
        self._numbers: _Trial | None = None
        guesses = _GUESSES if types == "infer" else ()
        self._trials = [_Trial(one) for one in declared or guesses if one != TEXT]

    def observe(self, series: Series) -> None:
        cells = series.values
        if not isinstance(cells, Cells):
            if self._stated or self._native not in (None, cells.type):
                self._stated = MIXED
            self._native, self.has_values = cells.type, True
            return
        self.has_values |= cells.distinct_count > 0
        if stated := series.stated:
            self._stated = widen(self._stated or stated, stated) if self._native is None else MIXED
            if stated.kind in NUMERIC:
                self._numbers = self._numbers or _Trial(_ANY_NUMBER)
                self._numbers.add(cells)
                self._has_points |= bool(self._numbers.measure.marked)
        self._has_points |= series.has_points
        for trial in self._trials:
            trial.add(cells)
        if self._trials and not self._declared:
            self._trials = [trial for trial in self._trials if not trial.measure.misfits]

    def choice(self) -> ColumnType | pa.DataType:
        """An Arrow type means that the source's own arrays pass through."""
        if self._declared:
            return self._as_stored(self._best()[0].column_type) if self._trials else TEXT
        if self._types == "text" or (self._stated == MIXED and self._native is not None):
            return TEXT
        if self._native is not None:
            return self._native
        if self._numbers and self._stated == NUMBER:
            return self._numbers.result()
        if self._stated and self._is_typed():
            return self._stated
        best = self._best()
        return best[0].result() if len(best) == 1 else TEXT

    def _as_stored(self, column_type: ColumnType) -> ColumnType:
        """A declared notation is for text. The file's own numbers and dates keep theirs."""
        if column_type.kind in DATED and self._stated and self._stated.kind in DATED:
            return column_type._replace(notation=Notation.YMD)
        if column_type.notation is Notation.COMMA and self._has_points:
            return column_type._replace(notation=Notation.EITHER_MARK)
        return column_type

    def _is_typed(self) -> bool:
        return self._stated not in (None, TEXT, MIXED)

    def _best(self) -> list[_Trial]:
        """The types that fit most values; several only if they disagree on some."""
        if not self._trials:
            return []
        trials = [one for one in self._trials if one.measure.fits or self._declared]
        if self._has_points and not self._declared:
            trials = [one for one in trials if one.column_type.notation is not Notation.COMMA]
        least = min((trial.measure.misfits for trial in trials), default=0)
        best = [trial for trial in trials if trial.measure.misfits == least]
        best = [trial for trial in best if trial.column_type.kind is best[0].column_type.kind]
        in_doubt = best and best[0].measure.marked and best[0].measure.fits and not self._is_typed()
        return best if in_doubt else best[:1]

    def findings(self) -> list[Finding]:
        best = self._best() if self._declared or not self._is_typed() else []
        column = f"Column {self.name!r}"
        if len(best) > 1:
            one, other = (_NOTATION_NAMES[trial.column_type.notation] for trial in best[:2])
            cause = f"{column} is ambiguous: its values read with {one} or {other}."
            remedy = "To choose, give --column-type a spelling, as in 'float:comma' or 'date:dmy'."
            if self._declared:
                return [doubt("dialect", f"{cause} It was read with {one}.", remedy)]
            return [note("stays-text", f"{cause} It stays text.", remedy)]
        if best and best[0].spellings.merge:
            cause = (
                f"{column} writes one number in two ways, like 1.5 and 1.50, so it may hold codes "
                "and stays text."
            )
            return [note("stays-text", cause, "If they are numbers, use --column-type.")]
        is_choice = not self._declared and self._types != "text"
        if is_choice and self._stated == MIXED and self.choice() == TEXT:
            cause = f"{column} holds values of several types, so it is text."
            return [note("stays-text", cause, "To choose one, use --column-type.")]
        return []
