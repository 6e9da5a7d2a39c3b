"""Finding the tables of a file, through any archives around them."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ingest.errors import FormatError, NotDataError
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob, drain
from ingest.formats.errors import HTML, PROSE, NoTableError, naming_file
from ingest.formats.limits import MAX_NESTING, Budget, past_limit
from ingest.formats.readers.archives import Gunzip, Zip, member_name
from ingest.formats.readers.csv import DelimitedReader
from ingest.formats.readers.dbf import DbfReader
from ingest.formats.signatures import HEAD_BYTES, Format, identify
from ingest.options import ConvertOptions

_READ = "Ingest reads DBC, DBF, CSV, JSON, XLSX, XLS and Parquet, also inside gzip or ZIP."
# Names never pick a reader. They only settle whether a doubtful text was meant as a table.
_DATA_NAME = re.compile(r"(?i)(\.(dbc|dbf|tsv|xlsx?|parquet|zip)|csv|json|jsonl)(\.gz)?\Z")
_DOCUMENT_NAME = re.compile(
    r"(?i)(\A|/)(read.?me|leia.?me|licen[cs]|copying)[^/]*\Z|\.(md|rst|sql)\Z"
)
_PACKAGES = {
    "word/document.xml": NoTableError("a Word document"),
    "ppt/presentation.xml": NoTableError("a PowerPoint presentation"),
    "xl/workbook.bin": NoTableError("a binary Excel workbook (XLSB)", may_be_data=True),
}


class FoundTable(NamedTuple):
    """`label` is the table's place in the file: member and sheet names."""

    label: tuple[str, ...]
    reader: Reader


class _Place(NamedTuple):
    label: tuple[str, ...] = ()
    depth: int = 0
    among_others: bool = False


def _refusal(name: str, error: NoTableError) -> FormatError:
    message = f"{name} is {error}, not a table that can be converted. {_READ}"
    if str(error) == PROSE:
        message += " If it is a table, name its --delimiter."
    # An error page under a table's name is a failure, not a document to pass over.
    is_impostor = str(error) in (PROSE, HTML) and _DATA_NAME.search(name)
    return FormatError(message) if error.may_be_data or is_impostor else NotDataError(message)


class Discovery:
    """Readers stay usable until `cleanup` closes. `warnings` names what was skipped."""

    def __init__(self, folder: Path, options: ConvertOptions, cleanup: ExitStack) -> None:
        self._folder = folder
        self._options = options
        self._cleanup = cleanup
        self._budget = Budget(0)
        self._skipped_data = False
        self.warnings: list[str] = []

    def tables(self, path: Path, name: str) -> Iterator[FoundTable]:
        """Yields at least one table, or raises."""
        self._budget = Budget(path.stat().st_size)
        found = False
        try:
            for table in self._search(Blob.at(path, name), _Place()):
                found = True
                yield table
        except NoTableError as error:
            raise _refusal(name, error) from None
        if not found:
            raise (FormatError if self._skipped_data else NotDataError)(
                " ".join([f"{name} holds no table.", *self.warnings[:10], _READ])
            )

    def _search(self, blob: Blob, place: _Place) -> Iterator[FoundTable]:
        with naming_file(blob.name):
            kind = identify(blob.head(HEAD_BYTES), self._options.encoding)
            if kind in (Format.GZIP, Format.ZIP) and place.depth >= MAX_NESTING:
                raise past_limit("its nesting", MAX_NESTING, "archives within one another")
            if kind is Format.GZIP:
                inner = Blob(blob.name, Gunzip(blob.chunks, self._budget))
                yield from self._search(inner, place._replace(depth=place.depth + 1))
            elif kind is Format.ZIP:
                yield from self._zip(blob, place)
            elif kind is Format.OLE:
                yield from self._sheets(blob, self._on_disk(blob), None, place)
            else:
                yield FoundTable(place.label, self._reader(blob, kind, place.among_others))

    def _reader(self, blob: Blob, kind: Format, among_others: bool) -> Reader:
        if kind is Format.DBF:
            return DbfReader(blob, self._options)
        if kind is Format.PARQUET:
            from ingest.formats.readers.parquet import ParquetReader

            return ParquetReader(blob.name, self._on_disk(blob))
        if kind is Format.JSON:
            from ingest.formats.readers.json import JsonReader

            return JsonReader(blob, self._options, needs_records=among_others)
        # Beside data, archives hold documents and metadata that could pass for tables.
        doubtful = among_others and not _DATA_NAME.search(blob.name)
        if doubtful and _DOCUMENT_NAME.search(blob.name):
            raise NoTableError(PROSE)
        reader = DelimitedReader(blob, self._options)
        if (doubtful and not reader.is_regular()) or reader.is_prose():
            raise NoTableError(PROSE)
        return reader

    def _zip(self, blob: Blob, place: _Place) -> Iterator[FoundTable]:
        path = self._on_disk(blob)
        archive = self._cleanup.enter_context(closing(Zip(path, self._budget)))
        members = {member.filename: member for member in archive.members}
        if "xl/workbook.xml" in members:
            yield from self._sheets(blob, path, archive, place)
            return
        for marker, error in _PACKAGES.items():
            if marker in members:
                raise NoTableError(str(error), error.may_be_data)
        if {"mimetype", "content.xml"} <= members.keys():
            sheet = b"spreadsheet" in next(archive.chunks(members["mimetype"]), b"")
            raise NoTableError(f"an OpenDocument {'spreadsheet (ODS)' if sheet else 'file'}", sheet)
        for member in archive.members:
            name = member_name(member)
            inner = Blob(f"{blob.name}/{name}", partial(archive.chunks, member))
            stem = re.sub(r"(?i)(\.[a-z]\w{1,6})?(\.gz)?\Z", "", PurePosixPath(name).name, count=1)
            label = (*place.label, str(PurePosixPath(name).parent / stem))
            try:
                yield from self._search(
                    inner, _Place(label, place.depth + 1, place.among_others or len(members) > 1)
                )
            except NoTableError as error:
                # Damage can make a table look like something else.
                with naming_file(inner.name):
                    drain(inner.chunks())
                self._skip(name, error)

    def _sheets(
        self, blob: Blob, path: Path, archive: Zip | None, place: _Place
    ) -> Iterator[FoundTable]:
        from ingest.formats.readers.workbooks import Workbook

        workbook = Workbook(blob.name, path, archive, self._options)
        self._cleanup.callback(workbook.close)
        for sheet in workbook.sheet_names:
            try:
                yield FoundTable((*place.label, sheet), workbook.reader(sheet))
            except NoTableError as error:
                self._skip(f"sheet {sheet!r}", error)

    def _skip(self, name: str, error: NoTableError) -> None:
        self._skipped_data |= error.may_be_data
        self.warnings.append(f"Skipped {name}: it is {error}.")

    def _on_disk(self, blob: Blob) -> Path:
        """ZIP, Parquet and workbooks are read from their end, so a stream will not do."""
        if blob.path:
            return blob.path
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix=".member.", delete=False) as file:
            path = Path(file.name)
            self._cleanup.callback(path.unlink, missing_ok=True)
            file.writelines(blob.chunks())
        return path
