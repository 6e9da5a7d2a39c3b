"""Parquet as a source. It is written again, so that options and provenance apply to it too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest.formats.batches import Batch, Reader, Series
from ingest.formats.errors import DamagedError
from ingest.formats.limits import GROUP_BYTES, check_width, group_rows

_STEP_BYTES = GROUP_BYTES // 8
_MAX_STEP_ROWS = 4096


@contextmanager
def _arrow_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DamagedError(f"it cannot be read as Parquet ({cause})") from None


class ParquetReader(Reader):
    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name)
        self._path = path

    def batches(self) -> Iterator[Batch]:
        with (
            _arrow_errors(),
            pq.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            schema, metadata = file.schema_arrow, file.metadata
            check_width(metadata.num_columns)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            widest = max((one.total_byte_size // (one.num_rows or 1) for one in groups), default=0)
            # Stored sizes understate what dictionaries expand to, so read in small steps.
            step = min(max(_STEP_BYTES // max(widest, 1), 1), _MAX_STEP_ROWS)
            held: list[pa.RecordBatch] = []
            rows = size = total = 0
            for batch in file.iter_batches(step, use_threads=False):
                batch.validate(full=True)
                held.append(batch)
                rows, size, total = rows + len(batch), size + batch.nbytes, total + len(batch)
                if rows >= group_rows(len(schema)) or size >= GROUP_BYTES:
                    yield _joined(held, schema)
                    held, rows, size = [], 0, 0
            if total != metadata.num_rows:
                raise DamagedError(f"it counts {metadata.num_rows:,} rows, but holds {total:,}")
            yield _joined(held, schema)


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> Batch:
    columns = []
    for at, field in enumerate(schema):
        # Categories become their values: readers of the lake expect plain columns.
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        arrays = [batch.column(at) for batch in batches]
        if plain != field.type:
            arrays = [array.cast(plain) for array in arrays]
        columns.append(
            Series(field.name, pa.concat_arrays(arrays) if arrays else pa.nulls(0, plain))
        )
    return Batch(sum(map(len, batches)), columns)
