"""Walking a JSON text of any size, with the standard library parsing one value at a time.

Objects come as tuples of pairs, so a repeated key is not lost, and numbers as the bytes that
were written, so no digit is.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import MAX_JSON_ITEMS, MAX_ROW_BYTES, past_limit

_SPACE = re.compile(r"[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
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


class JsonStream:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._lines_before = 0
        self._size_before = 0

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

    def _extend_value(self) -> bool:
        for amount, limit, unit in (
            (len(self._text) - self._at, MAX_ROW_BYTES, "bytes for a cell or a row"),
            (self._text.count(",", self._at), MAX_JSON_ITEMS, "items in a record"),
        ):
            if amount > limit:
                raise past_limit(f"the JSON value at line {self._line(self._at)}", limit, unit)
        return self._read_more()

    def items(self) -> Iterator[Any]:
        """The values of the array that is next."""
        self._expect("[")
        if self.peek() == "]":
            self._at += 1
            return
        while True:
            yield self.value()
            if comma := _COMMA.match(self._text, self._at):
                self._at = comma.end()
            elif self._expect(",]") == "]":
                return

    def places(self) -> Iterator[int]:
        """The indexes of the array that is next, which is not empty. The caller reads each item."""
        self._expect("[")
        for index in count():
            yield index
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
