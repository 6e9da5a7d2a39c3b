"""The built-in formats of one table. Readers that are slow to import are imported late."""

import re
from typing import ClassVar

from ingest.core.model import Ending
from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.formats.base import Contents, Format, ReadContext
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.layouts import Layout
from ingest.formats.errors import PROSE, NoTableError
from ingest.formats.names import is_document
from ingest.formats.readers.dbf import DbfReader, DbfRecords, is_dbf
from ingest.formats.registry import has_data_ending
from ingest.formats.text.fixed_width import FixedWidthReader, NoRecords

_TABWIN_FILES = {".cnv": "a TabWin code table (CNV)", ".def": "a TabWin definition file (DEF)"}
# In UTF-16 and UTF-32 a line end has NULs beside it. DOS programs add an end mark.
_PADDING = b"\0\x1a"
_SAMPLE_BYTES = 1 << 16


class Dbf(Format):
    name = "dbf"
    endings = (".dbf",)

    def matches(self, head: bytes) -> bool:
        return is_dbf(head)

    def open(self, file: Blob, context: ReadContext) -> Reader:
        return DbfReader(file, context.options)

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        records = DbfRecords(file)
        drain(iter(records))
        # A DBC of no rows that is cut just after its header is a valid DBF.
        is_closed = records.header.count and records.has_end_mark
        return "whole" if records.compressed or is_closed else "unknown"


class Dbc(Dbf):
    """It starts as a DBF does, and the same reader tells them apart."""

    name = "dbc"
    endings = (".dbc",)


class Parquet(Format):
    name = "parquet"
    endings = (".parquet",)
    signature = b"PAR1\x15"

    def matches(self, head: bytes) -> bool:
        return bool(re.match(rb"PAR1[\x00-\x1f]", head))

    def open(self, file: Blob, context: ReadContext) -> Reader:
        from ingest.formats.readers.parquet import ParquetReader

        return ParquetReader(file.name, context.on_disk(file), context.budget)

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        from ingest.formats.readers.parquet import read_footer

        read_footer(context.on_disk(file))
        return "whole"


class Json(Format):
    name = "json"
    endings = (".json", ".jsonl", ".ndjson", ".geojson")
    is_text = True

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.json.document import open_json

        return open_json(file, context)


class Csv(Format):
    """Any text that no other format matches."""

    name = "csv"
    # The tax office's files end in CNAECSV and the like.
    endings: ClassVar[tuple[str, ...]] = ("csv", ".tsv")
    is_text = True

    def open(self, file: Blob, context: ReadContext) -> Reader:
        from ingest.formats.text.csv import DelimitedReader

        is_chosen = context.options.format is not None
        if context.among_others or not is_chosen:
            _refuse_document(file.name, context.among_others)
        if context.options.layout and not is_chosen:
            records = FixedWidthReader(file, context.options)
            # The layout is not meant for the other texts of an archive.
            if not context.among_others or records.is_regular():
                records.check_fit()
                return records
        layout = context.layout
        if layout and (carried := _by_carried_layout(file, layout, context.options)):
            return carried
        reader = DelimitedReader(file, context.options)
        # Beside data, archives hold documents and metadata that could pass for tables.
        doubtful = context.among_others and not has_data_ending(file.name)
        if not is_chosen and ((doubtful and not reader.is_regular()) or reader.is_prose()):
            if doubtful and _has_even_lines(file):
                raise NoTableError("fixed-width text, which needs a --layout", may_be_data=True)
            raise NoTableError(PROSE)
        return reader

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        return "unknown" if file.tail(8).rstrip(_PADDING).endswith((b"\n", b"\r")) else "mid-line"


class FixedWidth(Csv):
    """Nothing in a file shows its columns, so it is --layout that turns a text into this."""

    name = "fixed"
    endings = ()

    def open(self, file: Blob, context: ReadContext) -> Reader:
        if context.among_others:
            _refuse_document(file.name, among_others=True)
        return FixedWidthReader(file, context.options)


def _has_even_lines(file: Blob) -> bool:
    """In bytes or in characters."""
    *lines, _ = file.head(_SAMPLE_BYTES).split(b"\n")
    lengths = {*map(len, lines)}, {len(line.decode(errors="replace")) for line in lines}
    return len(lines) > 2 and any(len(found) == 1 for found in lengths)


def _by_carried_layout(file: Blob, layout: Layout, options: ConvertOptions) -> Reader | None:
    """None for a text that the layout is not meant for."""
    if layout.is_own and not file.head(1):
        return NoRecords(file.name, layout.text)
    records = FixedWidthReader(file, replace(options, layout=layout.text))
    if records.fits_exactly():
        return records
    if not layout.is_own or records.looks_delimited():
        return None
    if not records.fits_if_trimmed():
        raise NoTableError("a text that its layout does not fit", may_be_data=True)
    return records


def _refuse_document(name: str, among_others: bool) -> None:
    if what := _TABWIN_FILES.get(name[-4:].lower()):
        raise NoTableError(what)
    if among_others and not has_data_ending(name) and is_document(name):
        raise NoTableError(PROSE)
