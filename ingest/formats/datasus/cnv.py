"""TabWin's code tables (CNV): a header, then a label and its codes on each line."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ingest.formats.datasus.text import decode, numbered_lines, plain_label
from ingest.formats.errors import UnreadableError

# As space-padded text, as digits in which a space is a zero, or with each band's upper limit.
Comparison = Literal["text", "digits", "bands"]

_HEADER = re.compile(r"\s*(N)?\s*[0-9]+\s+0*([1-9][0-9]{0,2})(?![0-9])\s*([LF])?", re.IGNORECASE)
_WIDEST_NUMBER = 4


class _Layout(NamedTuple):
    """Where a line's parts start, counted from 0. A label may run right up to the codes."""

    category: slice
    label: int
    codes: int


_ORDINARY = _Layout(slice(3, 7), 9, 60)
_LONG = _Layout(slice(5, 9), 11, 112)


class CodeRange(NamedTuple):
    """One code if `first` and `last` are the same. The empty code is a blank cell."""

    first: str
    last: str
    label: str
    line: int


class Cnv(NamedTuple):
    width: int
    comparison: Comparison
    ranges: list[CodeRange]
    bad_lines: list[int]


def read_cnv(content: bytes) -> Cnv:
    """The header's count is often wrong, so it is not used."""
    lines = numbered_lines(decode(content))
    if not lines or not (header := _HEADER.match(lines.pop(0)[1])):
        raise UnreadableError("it does not start with the count and the width of its codes")
    layout = _LONG if header[1] else _ORDINARY
    width, flag = int(header[2]), (header[3] or "").upper()
    is_text = flag == "L" or width > _WIDEST_NUMBER
    table = Cnv(width, "bands" if flag == "F" else "text" if is_text else "digits", [], [])
    in_bytes = _is_aligned_in_bytes([line for _, line in lines], layout)
    names: dict[int, str] = {}
    for number, line in lines:
        category, label, codes = _split(line, layout, in_bytes)
        if not category.isdecimal():
            table.bad_lines.append(number)
            continue
        # A repeated category may carry another name, and then that name is right for its codes.
        label = names[int(category)] = label.strip() or names.get(int(category), "")
        ranges = list(_ranges(codes))
        if label := plain_label(label, (first for first, _ in ranges)):
            table.ranges.extend(CodeRange(first, last, label, number) for first, last in ranges)
    return table


def _is_aligned_in_bytes(lines: Sequence[str], layout: _Layout) -> bool:
    """In UTF-8 an accent is two bytes, and the file's author may have counted either."""
    gap = layout.codes - 1
    accented = [line for line in lines if not line.isascii()]
    by_letters = sum(bool(re.match(r" \S", line[gap:])) for line in accented)
    return sum(bool(re.match(rb" \S", line.encode()[gap:])) for line in accented) > by_letters


def _split(line: str, layout: _Layout, in_bytes: bool) -> tuple[str, str, str]:
    """The category, the label and the codes."""
    line = line.rstrip()
    start = layout.codes
    if in_bytes:
        start = len(line.encode()[:start].decode(errors="ignore"))
    if "\t" in line and not re.match(r"\s\S", line[start - 1 :]):
        line = line.expandtabs()
    if re.match(r"  \S", line[start - 3 :]):  # The codes start one place early.
        start -= 1
    return line[layout.category].strip(), line[layout.label : start], line[start:]


def _ranges(codes: str) -> Iterator[tuple[str, str]]:
    items = [item.strip() for item in codes.partition(";")[0].split(",")]
    if not items[-1]:
        items.pop()
    for item in items:
        first, is_range, last = (part.strip() for part in item.partition("-"))
        if not is_range:
            yield item, item
        elif last and "-" not in last:
            yield first, last
