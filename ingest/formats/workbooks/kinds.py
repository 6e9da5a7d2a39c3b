"""The four kinds of workbook. Each sheet is a table."""

import mmap
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path

from ingest.core.model import Ending
from ingest.formats.base import Format, ReadContext, Sheet
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.zip_archive import ZipArchive
from ingest.formats.errors import PROSE, DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_WORKBOOK_BYTES, past_limit
from ingest.formats.workbooks import ods, xlsx_package
from ingest.formats.workbooks.loader import LoadedSheet, Merge, SheetLoader
from ingest.formats.workbooks.lost_cells import restore
from ingest.formats.workbooks.xls import XlsRecords
from ingest.formats.workbooks.xlsb import XlsbRecords
from ingest.formats.workbooks.xlsx_package import Parts

_STREAMS = {"WordDocument": "a Word document", "PowerPoint Document": "a PowerPoint presentation"}
_SECTOR_BYTES = 512


class Xls(Format):
    name = "xls"
    endings = (".xls",)
    signature = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
    has_sheets = True

    def open(self, file: Blob, context: ReadContext) -> list[Sheet]:
        path = context.on_disk(file)
        _check_size(path.stat().st_size)
        try:
            loader = SheetLoader(path, self.name, context)
        except DamagedError:
            _name_other_office_file(path)
            raise
        records = XlsRecords(path)
        if len(records.sheet_starts) != len(loader.sheets):
            raise DamagedError("the workbook's list of sheets cannot be read")
        starts = dict(zip(loader.sheets, records.sheet_starts, strict=True))

        def load(name: str) -> LoadedSheet:
            cells = records.lost_cells(starts[name])
            return restore(loader.load(name), cells, records.epoch, context.temporary_file())

        return sheets_of(file, loader.sheets, load, context)

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        """A cut between two sectors is left for the reader to find."""
        return "cut" if context.on_disk(file).stat().st_size % _SECTOR_BYTES else "unknown"


class _Packaged(Format):
    """A workbook in a ZIP archive. Its first bytes do not show it, so `Zip` finds it."""

    has_sheets = True

    def open(self, file: Blob, context: ReadContext) -> list[Sheet]:
        sheets = packaged_sheets(file, ZipArchive(file, context), context)
        if sheets is None:
            raise NoTableError("a ZIP archive with no workbook in it", may_be_data=True)
        return sheets


class Xlsx(_Packaged):
    name = "xlsx"
    endings = (".xlsx", ".xlsm")


class Xlsb(_Packaged):
    name = "xlsb"
    endings = (".xlsb",)


class Ods(_Packaged):
    name = "ods"
    endings = (".ods",)


def packaged_sheets(file: Blob, archive: ZipArchive, context: ReadContext) -> list[Sheet] | None:
    """None if the archive is not a workbook."""
    parts = {member.name.lower().lstrip("/"): member for member in archive.members()}
    if {"mimetype", "content.xml"} <= parts.keys():
        if b"spreadsheet" not in parts["mimetype"].head(100):
            raise NoTableError("an OpenDocument file")
        _check_size(archive.size)
        return _ods_sheets(file, parts, context)
    main = xlsx_package.main_part(parts)
    if main is None:
        return None
    _check_size(archive.size)
    return (_xlsb_sheets if main.endswith(".bin") else _xlsx_sheets)(file, parts, main, context)


def _ods_sheets(file: Blob, parts: Parts, context: ReadContext) -> list[Sheet]:
    loader = SheetLoader(context.on_disk(file), Ods.name, context)
    complete = ods.scan(parts["content.xml"])

    def load(name: str) -> LoadedSheet:
        return complete(name, loader.load(name), context.temporary_file())

    return sheets_of(file, loader.sheets, load, context)


def _xlsb_sheets(file: Blob, parts: Parts, main: str, context: ReadContext) -> list[Sheet]:
    for part in parts.values():
        drain(part.chunks())  # calamine may stop before a part's checksum.
    loader = SheetLoader(context.on_disk(file), Xlsb.name, context)
    records = XlsbRecords(parts, main)

    def load(name: str) -> LoadedSheet:
        merges: list[Merge] = []
        cells = records.lost_cells(name, merges)
        sheet = restore(loader.load(name), cells, records.epoch, context.temporary_file())
        return sheet._replace(merges=merges)

    return sheets_of(file, loader.sheets, load, context)


def _xlsx_sheets(file: Blob, parts: Parts, main: str, context: ReadContext) -> list[Sheet]:
    copy = context.temporary_file()
    scans = xlsx_package.repack(parts, main, copy)
    loader = SheetLoader(copy, Xlsx.name, context)

    def load(name: str) -> LoadedSheet:
        scans[name].check_extent()
        return loader.load(name)._replace(findings=scans[name].findings())

    return sheets_of(file, loader.sheets, load, context)


def sheets_of(
    file: Blob, hidden: Mapping[str, bool], load: Callable[[str], LoadedSheet], context: ReadContext
) -> list[Sheet]:
    """`hidden` has every sheet's name."""
    from ingest.formats.workbooks.sheet_reader import SheetReader

    context.budget.spend(members=len(hidden))
    load = cache(load)

    @cache
    def has_wide_sheet() -> bool:
        return any(load(name).width > 1 for name in hidden)

    def open_sheet(name: str, may_be_notes: bool) -> Reader:
        label = f"{file.name}, sheet {name!r}"
        reader = SheetReader(label, load(name), context.options)
        # Notes are about some other table. Where there is none, one column is the table.
        if may_be_notes and reader.is_prose() and has_wide_sheet():
            raise NoTableError(PROSE)
        return reader

    return [Sheet(name, partial(open_sheet, name), hidden[name]) for name in hidden]


def _check_size(unpacked: int) -> None:
    if unpacked > MAX_WORKBOOK_BYTES:
        raise past_limit("the workbook's unpacked size", MAX_WORKBOOK_BYTES, "bytes")


def _name_other_office_file(path: Path) -> None:
    """Old Word and PowerPoint files, and encrypted new ones, have the same container as XLS."""
    if path.stat().st_size < _SECTOR_BYTES:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def has(stream: str) -> bool:
            return content.find(f"{stream}\0".encode("utf-16-le")) >= 0

        if has("EncryptedPackage"):
            raise UnreadableError("the Office file is encrypted. Save it without a password.")
        for stream, what in _STREAMS.items():
            if has(stream):
                raise NoTableError(what)
