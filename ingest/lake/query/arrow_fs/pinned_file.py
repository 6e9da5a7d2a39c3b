"""Opening the version of a file that a snapshot names, even if a run has replaced it since.

A commit copies the old Parquet to `past/` before it replaces it, and every footer holds the id of
its commit. So the version is at the first of its places whose footer has the right id.
"""

import pyarrow as pa

from ingest.core.errors import PermanentError
from ingest.lake.metadata import repair
from ingest.lake.query.arrow_fs.files import RandomAccessFile, read_at, read_footer
from ingest.lake.query.snapshot import DataFile, locate
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

# What pyarrow itself first reads of a Parquet file.
_TAIL = 64 << 10


class VersionGoneError(PermanentError, OSError):
    """The lake no longer has a file's version. It is an OSError too, like any failed read."""


def open_pinned(store: Store, data_file: DataFile) -> pa.NativeFile:
    file = _open_commit(store, data_file)
    if file is None and (again := _converted_again(store, data_file)):
        file = _open_commit(store, again)
    if file is None:
        raise _gone(data_file)
    return file


def _open_commit(store: Store, data_file: DataFile) -> pa.NativeFile | None:
    for key in data_file.places:
        try:
            if store.location.startswith(S3):
                file: pa.NativeFile = pa.PythonFile(_S3File(store, key, data_file), mode="r")
            else:
                # An open file keeps its bytes, whatever is renamed over it.
                file = pa.OSFile(f"{store.location}/{key}", "r")
        except FileNotFoundError:
            continue
        if data_file.commit.encode() in read_footer(file):
            return file
    return None


def _converted_again(store: Store, data_file: DataFile) -> DataFile | None:
    """A forced run keeps no copy of a version that it only repeats, so the repeat stands in."""
    manifest = repair.inspect(store, data_file.manifest).manifest
    version = manifest.find(data_file.commit) if manifest else None
    if not (manifest and version and (kept := manifest.kept_copy(version))):
        return None
    shape = {"table", "schema_id", "rows_by_file", "groups_by_file"}
    wanted = data_file.output.model_dump(include=shape)
    for candidate in locate(manifest, kept, data_file.version):
        if candidate.output.model_dump(include=shape) == wanted:
            return candidate
    return None


def _gone(data_file: DataFile) -> VersionGoneError:
    return VersionGoneError(
        f"{data_file.output.key} is missing or damaged, or it was replaced and the version that "
        "this query needs is no longer kept. Ask for the data again, and if that fails too, run "
        "`ingest verify`."
    )


class _S3File(RandomAccessFile):
    """Each range is a request of its own, so each is checked to come from the same object."""

    def __init__(self, store: Store, key: str, data_file: DataFile) -> None:
        if not (found := store.read(key, last=_TAIL)):
            raise FileNotFoundError(key)
        self._store = store
        self._data_file = data_file
        self._tail, self._stored = found
        super().__init__(self._stored.size)

    def read_range(self, start: int, end: int) -> bytes:
        tail_start = self._stored.size - len(self._tail)
        if start >= tail_start:
            return self._tail[start - tail_start : end - tail_start]
        found = self._store.read_range(self._stored.key, start, end - start)
        if found and found[1].token == self._stored.token:
            return found[0]
        moved = _open_commit(self._store, self._data_file)
        if moved is None or moved.size() != self._stored.size:
            raise _gone(self._data_file)
        return read_at(moved, start, end - start)
