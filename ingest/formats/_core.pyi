"""The C core. Counters are bytearrays of int64, laid out as the structs in core/core.h."""

from typing import NewType, TypeAlias

from _typeshed import ReadableBuffer, WriteableBuffer

_Table = NewType("_Table", object)
_JsonRows = NewType("_JsonRows", object)
# The rows, how many they may hold, whether they are flattened, and a label for each object.
_JsonTarget: TypeAlias = tuple[_JsonRows, int, bool, bytes | None]
# int32 offsets, and the text that they cut.
_Strings: TypeAlias = tuple[bytes, bytes]
# A bitmap of the filled rows, how many are empty, and the distinct values.
_Column: TypeAlias = tuple[bytes, int, _Strings]
# The text, its separator, quote and escape (-1 for none), whether a space follows the separator,
# and whether the file ends here.
_Csv: TypeAlias = tuple[bytes, int, int, int, bool, bool]
# CsvShape of core/core.h.
_Shape: TypeAlias = tuple[int, int, int, bytes, bytes, bool, bool]
# Kind, notation, strict, precision, scale.
_ColumnType: TypeAlias = tuple[int, int, bool, int, int]

def choose_instructions(portable: bool, /) -> bool:
    """For tests: use only what every processor has, or all that this one has. True if AVX2."""

def crc32(data: ReadableBuffer, crc: int, /) -> int: ...
def explode(
    data: bytes, bit: int, output: bytearray, at: int, coded_literals: bool, window_bits: int, /
) -> tuple[int, int, int]:
    """Returns the status and the new `bit` and `at`."""

def new_table(width: int, indices: WriteableBuffer, /) -> _Table:
    """Row groups take turns in the halves of `indices`. Each column gets an equal share of a half:
    an int32 per row, -1 if it is empty.
    """

def read_dbf(
    table: _Table, data: ReadableBuffer, record_size: int, fields: bytes, log: bytearray, /
) -> tuple[int, int]:
    """Returns the bytes used, and whether the table is full."""

def read_csv(
    table: _Table, csv: _Csv, start: int, stop: int, shape: _Shape, log: bytearray, /
) -> tuple[int, int, int]:
    """Returns the status, where the next row starts, and whether the table is full."""

def add_row(table: _Table, cells: list[bytes], /) -> bool:
    """Takes a cell for each column. Returns whether the table is full."""

def read_fixed(
    table: _Table, lines: ReadableBuffer, fields: bytes, utf8: bool, log: bytearray, /
) -> tuple[int, int]:
    """Returns the bytes used, and whether the table is full."""

def take(table: _Table, /) -> tuple[int, list[_Column]]:
    """Returns how many rows there were and the columns, and empties the table."""

def new_json(named: int, /) -> _JsonRows:
    """The items of an array go to the first `named` columns, and then to column_N."""

def read_json(
    text: bytes, at: int, in_array: bool, final: bool, depth: int, target: _JsonTarget = ..., /
) -> tuple[int, int, int, int]:
    """Returns the status, how many records it read, their end, and their size in characters."""

def json_size(rows: _JsonRows, /) -> tuple[int, int, int]:
    """Returns how many rows and columns there are, and whether the last read filled them."""

def take_json(rows: _JsonRows, /) -> list[tuple[bytes, int, bytes, _Column]]:
    """Returns each column's name, kinds, indices and values, and empties the rows."""

def intern(cells: list[str | bytes | None], /) -> tuple[bytes, _Column]: ...
def keep(
    indices: ReadableBuffer, strings: _Strings, rows: ReadableBuffer, /
) -> tuple[bytes, _Column]:
    """The cells of these rows, which are int32, with none of the other rows' values."""

def split_row(csv: _Csv, at: int, room: int, /) -> tuple[int, list[bytes], int, int, int]:
    """Returns the status, the cells, the row's end, its lines, and whether it has a stray quote."""

def tally(strings: _Strings, counts: bytearray, /) -> None: ...
def recode(strings: _Strings, page: bytes, keep_utf8: bool, /) -> _Strings: ...
def measure(strings: _Strings, column_type: _ColumnType, /) -> tuple[int, ...]: ...
def read_values(strings: _Strings, column_type: _ColumnType, /) -> tuple[bytes, bytes]:
    """Returns the values, and a byte for each: 0 misfit, 1 fits, 2 blank."""

def spread(
    kind: int, values: bytes, fits: bytes, indices: ReadableBuffer, /
) -> tuple[bytes, bytes]:
    """Returns the two buffers of an Arrow array."""
