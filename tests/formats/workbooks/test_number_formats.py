import io
import struct

import openpyxl
import pytest
import xlwt

from ingest.formats.workbooks.number_formats import as_shown, mask_of
from tests.formats import files


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [
        ("00000000", 1001000, "01001000"),
        ("00000\\-000", 1001000, "01001-000"),
        ('000"."000"."000"-"00', 1234567890, "012.345.678-90"),
        ("000", 12345, "12345"),
        ("000", 1.5, 1.5),
        ("000", -7, -7),
        *[(code, 7, 7) for code in ("0", "0.00", "00.0", "#,##0", "00%", "General", "00E+00")],
    ],
)
def test_only_a_format_that_pads_a_whole_number_is_applied(code, number, shown):
    assert as_shown(number, mask_of(code)) == shown


def in_xlsx(rows):
    book = openpyxl.load_workbook(io.BytesIO(files.xlsx(s=rows)))
    for (cell,) in book["s"]["B2:B3"]:
        cell.number_format = "00000000"
    return files.saved(book)


def in_xls(rows):
    book, padded = xlwt.Workbook(), xlwt.easyxf(num_format_str="00000000")
    sheet = book.add_sheet("s")
    for at, (count, code) in enumerate(rows):
        sheet.write(at, 0, count)
        sheet.write(at, 1, code, padded)
    return files.saved(book)


def in_xlsb(rows):
    record = files._record
    styles = [
        *(record(615, b"\1\0\0\0"), record(44, b"\xa4\0" + files._wide("00000000")), record(616)),
        *(record(617, b"\2\0\0\0"), record(47, bytes(16))),
        *(record(47, b"\0\0\xa4\0" + bytes(12)), record(618)),
    ]
    parts = files.parts_of(files.xlsb(s=rows)) | {"xl/styles.bin": b"".join(styles)}
    name, plain, padded = (
        "xl/worksheets/sheet0.bin",
        *(b"\5\x10" + struct.pack("<II", 1, at) for at in (0, 1)),
    )
    return files.make_zip(parts | {name: parts[name].replace(plain, padded)})


def in_ods(rows):
    def shown(content):
        return content.replace(
            b'"1001000"/>', b'"1001000"><text:p>01001000</text:p></table:table-cell>'
        )

    return files.edited(files.ods(s=rows), "content.xml", shown)


@pytest.mark.parametrize("make", [in_xlsx, in_xls, in_xlsb, in_ods])
def test_a_code_keeps_the_zeros_that_its_format_shows(convert, make):
    result = convert(make([["n", "cep"], [1, 1001000], [2, 69900001]]))
    assert result.columns == {"n": [1, 2], "cep": ["01001000", "69900001"]}
