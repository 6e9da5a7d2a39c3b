"""Walking a JSON text of any size. The C core reads runs of records; the standard library parses
single values, and says what is wrong with any that the core leaves.

Objects come as tuples of pairs, so a repeated key is not lost, and numbers as the bytes that
were written, so no digit is.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from ingest.formats import _core
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import (
    MAX_COLUMNS,
    MAX_JSON_ITEMS,
    MAX_ROW_BYTES,
    check_width,
    past_limit,
)

_SPACE = re.compile(r"[ \t\r\n]*")
# JsonStatus of core/core.h.
_NEEDS_MORE, _TOO_WIDE = 1, 3
# A deeper record is parsed first, which shows whether Python can still work with it.
_USUAL_DEPTH, _MAX_DEPTH = 100, 1000
# A failure this near the end of what has been read may only mean that more is needed.
_LONGEST_TOKEN = 16
_parse = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=str.encode,
    strict=False,
).raw_decode
_quote = json.JSONEncoder(ensure_ascii=False).encode


def to_text(value: Any) -> str:
    """A parsed value as JSON again."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, tuple):
        return "{" + ",".join([f"{_quote(key)}:{to_text(item)}" for key, item in value]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_text, value)) + "]"
    return _quote(value)


def too_deep() -> UnreadableError:
    return UnreadableError("its JSON is past the limit on nesting, of some hundreds of levels.")


def encoded(text: str) -> bytes:
    """Half a surrogate pair has no UTF-8 form, so it stays the escape that it was."""
    return text.encode(errors="backslashreplace")


def store(record: Any, target: "_core._JsonTarget") -> None:
    """Adds a record that has been parsed."""
    try:
        status, records, *_ = _core.read_json(
            encoded(to_text(record)), 0, False, True, _MAX_DEPTH, target
        )
    except RecursionError:
        raise too_deep() from None
    if status == _TOO_WIDE:
        check_width(MAX_COLUMNS + 1)
    if not records:
        raise too_deep()


class JsonStream:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._lines_before = 0
        self._size_before = 0
        # The text for the core, and one place in both: as characters, and as bytes.
        self._utf8 = b""
        self._mark = 0, 0

    @property
    def position(self) -> int:
        return self._size_before + self._at

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long value is not parsed too many times."""
        pieces, size = [self._text[self._at :]], 0
        for chunk in self._chunks:
            pieces.append(chunk)
            size += len(chunk)
            if size > min(len(pieces[0]), MAX_ROW_BYTES // 16):
                break
        if size:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._size_before += self._at
            self._text, self._at = "".join(pieces), 0
            self._utf8, self._mark = b"", (0, 0)
        return size > 0

    def _line(self, at: int) -> int:
        return self._lines_before + self._text.count("\n", 0, at) + 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def invalid(self, cause: str, at: int | None = None) -> DamagedError:
        line = self._line(self._at if at is None else at)
        return DamagedError(f"its JSON is not valid at line {line}: {cause}")

    def _expect(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise self.invalid(f"expecting {' or '.join(map(repr, allowed))}")
        self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _parse(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos + _LONGEST_TOKEN > len(self._text) or "Unterminated" in error.msg
                if not (cut and self._extend_value()):
                    cause = error.msg.lower().removesuffix(" at").removesuffix(" starting")
                    raise self.invalid(cause, error.pos) from None
            except RecursionError:
                raise too_deep() from None
            else:
                if end + _LONGEST_TOKEN <= len(self._text) or not self._extend_value():
                    self._at = end
                    return value

    def scan(self, in_array: bool, *target: "_core._JsonTarget") -> int:
        """Reads the next values into `target`, or past them, and returns how many.

        It stops just after a value. If it reads none, the next is for `value` to parse or refuse.
        """
        self.peek()
        is_final = False
        while True:
            self._utf8 = self._utf8 or self._text.encode()
            start = self._mark[1] + len(self._text[self._mark[0] : self._at].encode())
            status, records, end, characters = _core.read_json(
                self._utf8, start, in_array, is_final, _USUAL_DEPTH, *target
            )
            self._at += characters
            self._mark = self._at, end
            if records or status != _NEEDS_MORE:
                if status == _TOO_WIDE:
                    check_width(MAX_COLUMNS + 1)
                return records
            is_final = not self._extend_value()

    def skip(self) -> int:
        """Passes one or more items of an array, and returns how many."""
        return self.scan(True) or len([self.value()])

    def _extend_value(self) -> bool:
        for amount, limit, unit in (
            (len(self._text) - self._at, MAX_ROW_BYTES, "bytes for a cell or a row"),
            (self._text.count(",", self._at), MAX_JSON_ITEMS, "items in a record"),
        ):
            if amount > limit:
                raise past_limit(f"the JSON value at line {self._line(self._at)}", limit, unit)
        return self._read_more()

    def places(self) -> Iterator[int]:
        """Counts the turns in the array that is next. In each, the caller reads an item or more."""
        self._expect("[")
        if self.peek() == "]":
            self._at += 1
            return
        for turn in count():
            yield turn
            if self._expect(",]") == "]":
                return

    def keys(self) -> Iterator[str]:
        """The keys of the object that is next. The caller reads each one's value."""
        self._expect("{")
        if self.peek() == "}":
            self._at += 1
            return
        while True:
            if self.peek() != '"':
                raise self.invalid("expecting a key in double quotes")
            key = self.value()
            self._expect(":")
            yield key
            if self._expect(",}") == "}":
                return

    def values(self) -> Iterator[Any]:
        """All that follow one another from here to the end, as in JSON Lines."""
        while self.peek():
            yield self.value()
