"""A read-only pyarrow file system that holds the files of one snapshot."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NoReturn

import pyarrow as pa
from pyarrow import fs

from ingest.lake.query.arrow_fs.footer_rewriting import FooterRewriter
from ingest.lake.query.arrow_fs.pinned_file import open_pinned
from ingest.lake.query.arrow_fs.shutdown import EXIT_GUARD
from ingest.lake.query.snapshot import DataFile
from ingest.lake.storage import open_store
from ingest.lake.storage.base import Store

_reopen_store = lru_cache(maxsize=8)(open_store)


class SnapshotHandler(fs.FileSystemHandler):
    """`files` are by path, and `rewriters` by schema id."""

    def __init__(
        self, store: Store, files: Mapping[str, DataFile], rewriters: Mapping[str, FooterRewriter]
    ) -> None:
        self._store = store
        self._files = files
        self._rewriters = rewriters

    def __getstate__(self) -> dict[str, Any]:
        """Another process connects with its own credentials."""
        return self.__dict__ | {"_store": self._store.location}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_store": _reopen_store(state["_store"])}

    def get_type_name(self) -> str:
        return "ingest"

    def normalize_path(self, path: str) -> str:
        return path

    def open_input_file(self, path: str) -> pa.NativeFile:
        data_file = self._files[path]
        with EXIT_GUARD.call():
            file = open_pinned(self._store, data_file)
            try:
                return self._rewriters[data_file.output.schema_id].applied_to(file)
            except (ValueError, LookupError, RecursionError):
                raise OSError(f"The footer of {path} is damaged. Run `ingest verify`.") from None

    def _unsupported(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("A lake's dataset can only be read.")

    open_input_stream = open_output_stream = open_append_stream = _unsupported
    get_file_info = get_file_info_selector = _unsupported
    create_dir = delete_dir = delete_dir_contents = delete_root_dir_contents = _unsupported
    delete_file = move = copy_file = _unsupported
