"""What bounds the time and memory that one file can take. All are far above real files."""

from ingest.formats.errors import UnreadableError

MAX_UNPACKED_BYTES = 256 << 30
# Past the allowance, a file may unpack to this many times its own size.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 << 20
MAX_NESTING = 5
MAX_MEMBERS = 10_000
# What a decompressor keeps in memory. A 7z archive is unpacked before any table is read.
MAX_DICTIONARY_BYTES = 128 << 20
MAX_7Z_DICTIONARY_BYTES = 256 << 20
MAX_COLUMNS = 16_384
MAX_ROW_BYTES = 32 << 20
MAX_HEADER_BYTES = 4 << 20
# Of the distinct `_rescued` values in one row group.
MAX_RESCUED_BYTES = 64 << 20
# Each takes some 50 bytes once parsed.
MAX_JSON_ITEMS = 2_000_000
# A sheet is loaded whole.
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2 << 30
MAX_MERGES = 500_000
# The list of sheets and their relationships, which are parsed whole.
MAX_WORKBOOK_INDEX_BYTES = 8 << 20
# Loading a workbook may take the allowance, and this many times the file's size.
_WORKBOOK_MEMORY_ALLOWANCE = 256 << 20
_WORKBOOK_MEMORY_FACTOR = 100

# How much of a text's end is kept, for the review to look for a server's error in it.
TEXT_TAIL_BYTES = 8192

GROUP_BYTES = 32 << 20
_GROUP_CELLS = 6 << 20
_GROUP_ROWS = 1 << 18


def past_limit(what: str, limit: int, unit: str) -> UnreadableError:
    return UnreadableError(f"{what} is past the limit of {limit:,} {unit}.")


def dictionary_too_large(limit: int = MAX_DICTIONARY_BYTES) -> UnreadableError:
    return past_limit("its compression dictionary", limit, "bytes")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise past_limit("the table's width", MAX_COLUMNS, "columns")


def check_merges(ranges: int) -> None:
    if ranges > MAX_MERGES:
        raise past_limit("the workbook", MAX_MERGES, "ranges of merged cells")


def workbook_memory(file_size: int) -> int:
    return _WORKBOOK_MEMORY_ALLOWANCE + _WORKBOOK_MEMORY_FACTOR * file_size


def row_group_limit(file_size: int) -> int:
    """Of a Parquet source, whose pages are unpacked whole."""
    return max(GROUP_BYTES + (8 << 20), 200 * file_size)


def group_rows(columns: int) -> int:
    """How many rows are held in memory, and written as one row group."""
    return min(_GROUP_ROWS, _GROUP_CELLS // max(columns, 1))


class Budget:
    """What one downloaded file may still unpack, over all its levels."""

    def __init__(self, size: int) -> None:
        self._limit = min(MAX_UNPACKED_BYTES, max(EXPANSION_ALLOWANCE, size * MAX_EXPANSION))
        self.file_size = size
        self._bytes = 0
        self._members = 0

    def spend(self, size: int = 0, members: int = 0) -> None:
        self._bytes += size
        self._members += members
        if self._members > MAX_MEMBERS:
            raise past_limit("the archive", MAX_MEMBERS, "members")
        if self._bytes > self._limit:
            raise past_limit("its unpacked size", self._limit, "bytes for a file of this size")


class Meter:
    """Charges for each byte of a stream once, however many times the stream is read."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._furthest = 0

    def reach(self, position: int) -> None:
        self._budget.spend(max(position - self._furthest, 0))
        self._furthest = max(position, self._furthest)
