import io
from datetime import date

import pytest
import xlsxwriter
import xlwt

from tests.formats.files import (
    edited,
    ods,
    saved,
    xls,
    xlsb,
    xlsx,
)

DAYS = [date(1822, 9, 7), date(1899, 12, 1), date(1903, 5, 5), date(2024, 1, 31)]


def formatted_xls(numbers, code, is_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = is_1904
    sheet, style = book.add_sheet("s"), xlwt.easyxf(num_format_str=code)
    for column, name in enumerate(["plain", "shown"]):
        sheet.write(0, column, name)
    for at, number in enumerate(numbers, 1):
        sheet.write(at, 0, number)
        sheet.write(at, 1, number, style)
    return saved(book)


def formatted_xlsx(numbers, code, is_1904=False):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["plain", "shown"])
        sheet.write_column(1, 0, numbers)
        sheet.write_column(1, 1, numbers, book.add_format({"num_format": code}))
    return buffer.getvalue()


@pytest.mark.parametrize("make", [formatted_xls, formatted_xlsx])
@pytest.mark.parametrize("epoch", [date(1899, 12, 30), date(1904, 1, 1)])
def test_dates_before_the_epoch_are_kept_and_negative_numbers_stay_numbers(convert, make, epoch):
    numbers = [(day - epoch).days for day in DAYS]
    result = convert(make(numbers, "dd/mm/yyyy", epoch.year == 1904))
    assert (result.columns, result.warnings) == ({"plain": numbers, "shown": DAYS}, "")


@pytest.mark.parametrize("make", [formatted_xls, formatted_xlsx])
def test_an_old_date_keeps_its_time_and_a_negative_time_its_sign(convert, make):
    (moment,) = convert(make([-9.75 - 1 / 86400], "yyyy-mm-dd hh:mm:ss")).columns["shown"]
    assert moment.isoformat() == "1899-12-20T05:59:59"
    assert convert(make([-0.25], "hh:mm")).columns["shown"] == ["-6:00:00"]


@pytest.mark.parametrize("make", [formatted_xls, formatted_xlsx])
@pytest.mark.parametrize("code", ["General", "0.00;[Red]-0.00", '0.0 "days"', "0.00E+00"])
def test_other_number_formats_change_no_number(convert, make, code):
    assert convert(make([-1.5, 2], code)).columns["shown"] == [-1.5, 2]


def test_old_dates_in_ods(convert):
    assert convert(ods(s=[["n", "day"], *([1, day] for day in DAYS)])).columns["day"] == DAYS


@pytest.mark.parametrize("make", [xlsx, xls, xlsb])
def test_an_error_cell_is_rescued_even_alone_in_its_row(convert, make):
    rows = [["uf", "n"], ["AC", "#DIV/0!"], [None, "#DIV/0!"], ["RR", -3], ["SP", 4]]
    result = convert(make(other=[["c", "d"], [1, 2]], s=[[], *([None, *row] for row in rows)]))
    assert result.tables["s"].to_pydict() == {
        "uf": ["AC", None, "RR", "SP"],
        "n": [None, None, -3, 4],
        "_rescued": ['{"n": "#DIV/0!"}'] * 2 + [None] * 2,
    }
    assert result.tables["other"].to_pydict() == {"c": [1], "d": [2]}


def test_an_error_cell_in_ods_is_reported(convert):
    def as_libreoffice_saves_it(xml):
        mark = b'xmlns:calcext="urn:x" calcext:value-type="error" office:string-value=""'
        return xml.replace(b"><text:p>#DIV", b" " + mark + b"><text:p>#DIV")

    content = ods(s=[["uf", "n"], ["AC", "#DIV/0!"], ["RR", 3]])
    result = convert(edited(content, "content.xml", as_libreoffice_saves_it))
    assert result.columns["n"] == [None, 3]
    assert "an error, such as #DIV/0!, in 1 cell" in result.warnings
