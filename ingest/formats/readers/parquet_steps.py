"""How many rows of a Parquet row group can be read at once.

Stored sizes understate what rows take in memory: a dictionary holds a long value only once.
"""

from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from ingest.formats.limits import GROUP_BYTES, MAX_ROW_BYTES, past_limit, row_group_limit

_STEP_BYTES = GROUP_BYTES // 2
_VALUE_BYTES = 8
# A value that is stored as a change to the one before has no size on record.
_DELTA_VALUE_BYTES = 1 << 18


def rows_per_step(path: Path, metadata: pq.FileMetaData, index: int, most: int) -> int:
    group = metadata.row_group(index)
    chunks = [group.column(at) for at in range(group.num_columns)]
    rows = max(group.num_rows, 1)
    # A page, or one row's list, may be as large as its whole column.
    size = sum(
        one.total_uncompressed_size + _VALUE_BYTES * max(one.num_values - rows, 0) for one in chunks
    )
    if size > (limit := row_group_limit(path.stat().st_size)):
        raise past_limit("a row group's unpacked size", limit, "bytes for a file of this size")
    widths = [
        max(
            _VALUE_BYTES,
            metadata.schema.column(at).length or 0,
            one.total_uncompressed_size // max(one.num_values, 1),
        )
        for at, one in enumerate(chunks)
    ]
    # Only a large dictionary can hold a long value.
    small = _STEP_BYTES // (most * max(len(chunks), 1))
    for at, one in enumerate(chunks):
        if one.physical_type == "BYTE_ARRAY" and one.has_dictionary_page and group.num_rows:
            is_small = one.total_uncompressed_size <= small
            longest = small if is_small else _longest_entry(path, metadata, index, at)
            widths[at] = max(widths[at], longest)
    row = sum(width * one.num_values // rows for width, one in zip(widths, chunks, strict=True))
    if row > MAX_ROW_BYTES:
        raise past_limit("a row", MAX_ROW_BYTES, "bytes for a cell or a row")
    delta = [one.total_uncompressed_size for one in chunks if "DELTA_BYTE_ARRAY" in one.encodings]
    row += min(sum(delta), _DELTA_VALUE_BYTES)
    return min(max(_STEP_BYTES // max(row, 1), 1), most)


def _longest_entry(path: Path, metadata: pq.FileMetaData, group: int, column: int) -> int:
    """The first row, read as a dictionary, comes with all the entries."""
    reader = pq.ParquetReader()
    reader.open(path, metadata=metadata, read_dictionary=[column], buffer_size=1 << 16)
    try:
        first = next(reader.iter_batches(1, [group], [column], use_threads=False))
    finally:
        reader.close()
    values = first.column(0)
    while not hasattr(values, "dictionary"):
        if hasattr(values, "field"):
            values = values.field(0)
        elif hasattr(values, "values"):
            values = values.values
        else:
            return 0
    return int(pc.max(pc.binary_length(values.dictionary)).as_py() or 0)
