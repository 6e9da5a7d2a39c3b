"""A snapshot's files read through the lake's store, for when a plain path will not do.

On S3 this needs no DuckDB extension and no second search for credentials. In a lake of format 1,
where a run replaces a file in place, it fails rather than give another version's bytes.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import IO, TYPE_CHECKING, Any, cast

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from ingest.lake.metadata.footer import MAGIC, TRAILER
from ingest.lake.query.path_marks import unmarked
from ingest.lake.query.snapshot import DataFile, gone
from ingest.lake.storage.base import Store, Stored

if TYPE_CHECKING:
    from pyarrow import RecordBatch

FOLDER = "lake://"

# Most footers, and all of a small file.
_TAIL = 128 << 10


def open_file(store: Store, data_file: DataFile) -> IO[bytes]:
    return cast(IO[bytes], StoreFiles(store, [data_file]).open(data_file.place))


def batches(store: Store, data_file: DataFile, columns: Iterable[str]) -> "Iterator[RecordBatch]":
    """Those of the columns that the file has, in any case."""
    import pyarrow as pa  # Slow to import, and plain SQL does without it.
    import pyarrow.parquet as pq

    wanted = set(map(str.upper, columns))
    try:
        file = pq.ParquetFile(open_file(store, data_file), pre_buffer=False)
        stored = [name for name in file.schema_arrow.names if name.upper() in wanted]
        yield from file.iter_batches(columns=stored, use_threads=False)
    except pa.ArrowException as error:
        raise gone(data_file) from error


class StoreFiles(AbstractFileSystem):  # type: ignore[misc]
    """What DuckDB asks of an fsspec file system."""

    protocol = "lake"
    cachable = False

    def __init__(self, store: Store, files: Iterable[DataFile]) -> None:
        super().__init__()
        self._store = store
        self._files = {data_file.place: data_file for data_file in files}
        # DuckDB opens a file for its footer, and again on each thread that reads it.
        self._tail = lru_cache(4 * store.parallelism)(partial(_read_tail, store, self._files))

    def glob(self, path: str, **_: Any) -> list[str]:
        return [path]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._file(path).output.bytes, "type": "file"}

    def modified(self, path: str) -> datetime:
        return self._file(path).version.published_at

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        data_file = self._file(path)
        tail, stored = self._tail(data_file.place)
        if (offset := start - (stored.size - len(tail))) >= 0:
            return tail[offset : offset + end - start]
        found = self._store.read_range(stored.key, start, end - start)
        if not found or (data_file.may_change and found[1].token != stored.token):
            raise gone(data_file)
        return found[0]

    def _open(self, path: str, **_: Any) -> AbstractBufferedFile:
        return AbstractBufferedFile(self, path, cache_type="none")

    def _file(self, path: str) -> DataFile:
        return self._files[unmarked(path, FOLDER)]


def _read_tail(store: Store, files: dict[str, DataFile], key: str) -> tuple[bytes, Stored]:
    data_file, found = files[key], store.read(key, last=_TAIL)
    if found and data_file.may_change:
        length = int.from_bytes(found[0][-TRAILER : -len(MAGIC)], "little") + TRAILER
        if _TAIL < length <= found[1].size:
            found = store.read(key, last=length)
        if found and data_file.commit.encode() not in found[0][-length:]:
            found = None
    if not found or found[1].size != data_file.output.bytes:
        raise gone(data_file)
    return found
