"""Parquet as a source. It is written again, so that options and provenance apply to it too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest.formats.batches import Batch, Reader
from ingest.formats.blobs import Blob, read_range
from ingest.formats.columns.rows import regroup, without_categories
from ingest.formats.errors import DamagedError
from ingest.formats.limits import Budget, Meter, check_width
from ingest.formats.readers.parquet_steps import rows_per_step

_MAX_STEP_ROWS = 4096
# The mark, and the first byte of a page or of a footer.
_START = b"PAR1\x15"


@contextmanager
def _arrow_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DamagedError(f"it cannot be read as Parquet ({cause})") from None


def read_footer(path: Path) -> pq.FileMetaData:
    """Refuses the footer of another file: one that is joined to this, or is a value within it."""
    with _arrow_errors():
        metadata = pq.read_metadata(path)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        sizes = (
            one.column(at).total_compressed_size for one in groups for at in range(one.num_columns)
        )
        footer = int.from_bytes(Blob.at(path, "").tail(8)[:4], "little")
        unexplained = path.stat().st_size - footer - 12 - sum(sizes)
    # Indexes fill that space. If another file does, it starts no later than that many bytes in.
    last = b""
    for chunk in read_range(path, 1, max(unexplained, 0) + len(_START) - 1):
        if _START in last + chunk:
            raise DamagedError("its footer is another file's, so it is cut short or is two joined")
        last = chunk[-len(_START) :]
    return metadata


class ParquetReader(Reader):
    def __init__(self, name: str, path: Path, budget: Budget) -> None:
        super().__init__(name)
        self._path = path
        self._meter = Meter(budget)

    def batches(self) -> Iterator[Batch]:
        metadata = read_footer(self._path)
        check_width(metadata.num_columns)
        with (
            _arrow_errors(),
            pq.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            yield from regroup(self._steps(file), file.schema_arrow)

    def _steps(self, file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
        total = size = 0
        for group in range(file.num_row_groups):
            step = rows_per_step(self._path, file.metadata, group, _MAX_STEP_ROWS)
            for stored in file.iter_batches(step, [group], use_threads=False):
                stored.validate(full=True)
                batch = without_categories(stored)
                total, size = total + len(batch), size + max(batch.nbytes, len(batch))
                self._meter.reach(size)
                yield batch
        if total != file.metadata.num_rows:
            raise DamagedError(f"it counts {file.metadata.num_rows:,} rows, but holds {total:,}")
