"""What a format is. `registry` lists them, and a plug-in subclasses `TableFormat`."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias

from ingest.core.model import Ending
from ingest.core.options import ConvertOptions
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob
from ingest.formats.limits import Budget

if TYPE_CHECKING:
    import pyarrow as pa

    from ingest.formats.containers.layouts import Layout


@dataclass(frozen=True)
class ReadContext:
    """What a format may use while it reads one file. `cleanup` closes after the last table.

    `among_others` says that the file is one of several members, so it may well be a document.
    `layout` is one that its archive carries.
    """

    options: ConvertOptions
    folder: Path
    cleanup: ExitStack
    budget: Budget
    among_others: bool = False
    layout: "Layout | None" = None
    _copies: dict[Blob, Path] = field(default_factory=dict)

    def temporary_file(self, ending: str = "") -> Path:
        with tempfile.NamedTemporaryFile(
            dir=self.folder, prefix=".member.", suffix=ending, delete=False
        ) as file:
            path = Path(file.name)
        self.cleanup.callback(path.unlink, missing_ok=True)
        return path

    def on_disk(self, file: Blob) -> Path:
        """For formats that cannot be read from start to end."""
        if file.path:
            return file.path
        if file not in self._copies:
            path = self.temporary_file()
            with path.open("wb") as copy:
                copy.writelines(file.chunks())
            self._copies[file] = path
        return self._copies[file]


class Sheet(NamedTuple):
    """`open` is told whether the sheet may be one of notes, to be skipped."""

    name: str
    open: Callable[[bool], Reader]
    is_hidden: bool = False


# One table, the file inside a compressed one, or the named parts of an archive or a workbook.
Contents: TypeAlias = Reader | Blob | Sequence[Blob | Sheet]


class Format(ABC):
    """One line of the table of formats."""

    name: ClassVar[str]
    # Endings never pick a format. They only tell that a file was meant as data.
    endings: ClassVar[tuple[str, ...]] = ()
    # The bytes that every such file starts with, if there are any.
    signature: ClassVar[bytes] = b""
    # Whether it wraps other files. `--format` then names the format of those.
    is_container: ClassVar[bool] = False
    has_sheets: ClassVar[bool] = False
    # A server that fails within a text may add its error message, so the end is looked at.
    is_text: ClassVar[bool] = False

    def matches(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes, at most 4,096, has this format."""
        return bool(self.signature) and head.startswith(self.signature)

    @abstractmethod
    def open(self, file: Blob, context: ReadContext) -> Contents:
        """Raises NoTableError if the file proves to be something else."""

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        """Returns "whole" only if no shorter part of a file could. May raise DamagedError."""
        return "unknown"


class TableFormat(Format):
    """A format of one table, given as rows or as Arrow batches."""

    @abstractmethod
    def read(
        self, file: Blob, options: ConvertOptions
    ) -> "Iterable[Mapping[str, object] | pa.RecordBatch]":
        """May be called more than once. Raises DamagedError if the file is cut or damaged."""

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.columns.rows import RowsReader

        return RowsReader(file.name, self.name, lambda: self.read(file, context.options))
