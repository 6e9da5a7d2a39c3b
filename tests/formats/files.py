"""Files of each format, made by programs and libraries that others wrote."""

import io
import shutil
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from odf import opendocument, table, text

from tests.support.builders import make_dbc, make_dbf, make_zip

CSV = b"a;b\nx;y\n"
COLUMNS = {"a": ["x"], "b": ["y"]}
PDF = b"%PDF-1.4\n"


def run(command, content=b"", folder=None):
    program, *arguments = command.split()
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run(
        [program, *arguments], input=content, cwd=folder, capture_output=True, check=True
    ).stdout


def packed(command, members):
    """`command` writes `archive.out` from the members, whose names are added to it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in members.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        run(" ".join([command, *members]), folder=folder)
        return Path(folder, "archive.out").read_bytes()


def seven_zip(members, flags=""):
    return packed(f"7zz a -t7z {flags} archive.out", members)


def tar(members, flags=""):
    return packed(f"tar {flags} -cf archive.out", members)


def zipped(content):
    return make_zip({"folder/": b"", "folder/member": content})


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def edited(content, name, change):
    members = parts_of(content)
    members[name] = change(members[name])
    return make_zip({member: data for member, data in members.items() if data is not None})


def parquet(arrow_table, **options):
    buffer = io.BytesIO()
    pq.write_table(arrow_table, buffer, **options)
    return buffer.getvalue()


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def xlsx(merges=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
        for merge in merges:
            sheet.merge_cells(merge)
    return saved(book)


def _corners(merge):
    left, top, right, bottom = openpyxl.utils.range_boundaries(merge)
    return top - 1, bottom - 1, left - 1, right - 1


def xls(merges=(), **sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for at, row in enumerate(rows):
            for column, value in enumerate(row):
                if value == "#DIV/0!":
                    sheet.row(at).set_cell_error(column, value)
                else:
                    sheet.write(at, column, value)
        sheet.merged_ranges.extend(map(_corners, merges))
    return saved(book)


def ods(merges=(), **sheets):
    book = opendocument.OpenDocumentSpreadsheet()
    spans = {
        (top, left): {
            "numberrowsspanned": bottom - top + 1,
            "numbercolumnsspanned": right - left + 1,
        }
        for top, bottom, left, right in map(_corners, merges)
    }
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for at, row in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for column, value in enumerate(row):
                line.addElement(_ods_cell(value, spans.get((at, column), {})))
    return saved(book)


def _ods_cell(value, span):
    if value is None:
        return table.TableCell(**span)
    if isinstance(value, str):
        cell = table.TableCell(valuetype="string", **span)
        cell.addElement(text.P(text=value))
        return cell
    if isinstance(value, int | float):
        return table.TableCell(valuetype="float", value=value, **span)
    return table.TableCell(valuetype="date", datevalue=value.isoformat(), **span)


def _record(kind, body=b""):
    def number(value):
        return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])

    return number(kind) + number(len(body)) + body


def _wide(value):
    return struct.pack("<I", len(value)) + value.encode("utf-16-le")


def _xlsb_sheet(rows, merges):
    width = max(map(len, rows), default=1)
    extent = struct.pack("<4I", 0, max(len(rows) - 1, 0), 0, width - 1)
    records = [_record(129), _record(148, extent), _record(145)]
    for at, row in enumerate(rows):
        records.append(_record(0, struct.pack("<I13x", at)))
        for column, value in enumerate(row):
            place = struct.pack("<II", column, 0)
            if value == "#DIV/0!":
                records.append(_record(3, place + b"\7"))
            elif isinstance(value, str):
                records.append(_record(6, place + _wide(value)))
            elif value is not None:
                records.append(_record(5, place + struct.pack("<d", value)))
    ranges = [_record(176, struct.pack("<4I", *_corners(merge))) for merge in merges]
    if ranges:
        ranges = [_record(177, struct.pack("<I", len(ranges))), *ranges, _record(178)]
    return b"".join([*records, _record(146), *ranges, _record(130)])


def xlsb(merges=(), **sheets):
    """No free library writes XLSB, so these are the fewest records that its standard needs."""

    def links(*targets):
        kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        lines = [
            f'<Relationship Id="r{at}" Type="{kinds}/{kind}" Target="{target}"/>'
            for at, (kind, target) in enumerate(targets)
        ]
        return f"<Relationships>{''.join(lines)}</Relationships>"

    names = [f"worksheets/sheet{at}.bin" for at in range(len(sheets))]
    listed = [
        _record(156, struct.pack("<II", 0, at + 1) + _wide(f"r{at}") + _wide(name))
        for at, name in enumerate(sheets)
    ]
    book = [_record(131), _record(143), *listed, _record(144), _record(132)]
    return make_zip(
        {
            "_rels/.rels": links(("officeDocument", "xl/workbook.bin")),
            "xl/workbook.bin": b"".join(book),
            "xl/_rels/workbook.bin.rels": links(*(("worksheet", name) for name in names)),
        }
        | {
            f"xl/{name}": _xlsb_sheet(rows, merges)
            for name, rows in zip(names, sheets.values(), strict=True)
        }
    )


def with_fields(archive, flags=0, method=0, crc=None, size=None):
    """Rewrites the two headers of an archive's one stored member."""
    archive = bytearray(archive)
    for start in (6, archive.rindex(b"PK\1\2") + 8):
        struct.pack_into("<HH", archive, start, flags, method)
        for offset, value in ((8, crc), (16, size)):
            if value is not None:
                struct.pack_into("<I", archive, start + offset, value)
    return bytes(archive)


def stored(content):
    return make_zip({"a.csv": content}, zipfile.ZIP_STORED)


FIELDS = [("a", "C", 1), ("b", "C", 1)]


FILES = {
    "csv": CSV,
    "dbf": make_dbf(FIELDS, ["xy"]),
    "dbc": make_dbc(FIELDS, ["xy"]),
    "json": b'[{"a": "x", "b": "y"}]',
    "xlsx": xlsx(s=[["a", "b"], ["x", "y"]]),
    "xlsb": xlsb(s=["ab", "xy"]),
    "ods": ods(s=["ab", "xy"]),
    "xls": xls(s=["ab", "xy"]),
    "parquet": parquet(pa.table(COLUMNS)),
}
