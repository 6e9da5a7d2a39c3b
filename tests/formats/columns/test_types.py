import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from time import sleep

import pyarrow.parquet as pq
import pytest

from ingest.core.errors import FormatError, UsageError
from ingest.core.options import ConvertOptions
from ingest.formats import parquet_writer
from ingest.formats.options import check_options
from tests.support.builders import make_dbc, make_dbf, make_zip


def column(values):
    return "id;v\n" + "".join(f"x;{value}\n" for value in values)


def naive(*fields):
    return datetime(*fields)  # noqa: DTZ001 (the file gives no zone)


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["1", " -20 ", "", " ", "0"], "int64", [1, -20, None, None, 0]),
        (["1.5", "1,234.25", "1e-3"], "double", [1.5, 1234.25, 0.001]),
        (["1,5", "1.234,25", "\u22123"], "double", [1.5, 1234.25, -3]),
        (["23.575.549", "1.200"], "int64", [23575549, 1200]),
        (["1,200", "0,125"], "double", [1.2, 0.125]),
        (["1\xa0234", "12"], "int64", [1234, 12]),
        (["1234567890123456.78"], "decimal128(38, 2)", [Decimal("1234567890123456.78")]),
        (["TRUE", "false"], "bool", [True, False]),
        (["2024-01-02", "2024/3/4"], "date32[day]", [date(2024, 1, 2), date(2024, 3, 4)]),
        (["01/02/2024", "31.01.2024"], "date32[day]", [date(2024, 2, 1), date(2024, 1, 31)]),
        (["1/2/2024", "1/31/2024"], "date32[day]", [date(2024, 1, 2), date(2024, 1, 31)]),
        (
            ["31/01/2024 10:30", "01/02/2024"],
            "timestamp[us]",
            [naive(2024, 1, 31, 10, 30), naive(2024, 2, 1)],
        ),
        (
            ["2024-01-31T23:00:00.5-03:00", "2024-01-31 10:00Z"],
            "timestamp[us, tz=UTC]",
            [datetime(2024, 2, 1, 2, 0, 0, 500000, UTC), datetime(2024, 1, 31, 10, tzinfo=UTC)],
        ),
    ],
)
def test_infer_types_a_column_whose_values_all_fit_one_reading(convert, texts, kind, values):
    result = convert(column(texts), types="infer")
    assert (result.types["v"], result.columns["v"], result.warnings) == (kind, values, "")


@pytest.mark.parametrize(
    "texts",
    [
        ["007", "12"],
        ["1", "NA"],
        ["+5511999990000"],
        ["2E10"],
        ["1" * 44],
        ["0." + "1" * 44],
        ["1.5", "1,5"],
        ["1", "2024-01-02"],
        ["31/01/2024", "01/31/2024"],
        ["15/05/20"],
        ["2023-02-29"],
        ["2024-01-31T10:00:00.123456789"],
        ["2024-01-31T10:00Z", "2024-01-31T10:00"],
        ["S", "N"],
        [" "],
    ],
)
def test_infer_leaves_codes_and_mixtures_as_text(convert, texts):
    assert convert(column(texts), types="infer").columns["v"] == texts


@pytest.mark.parametrize("texts", [["1,200"], ["1.234", "12"], ["01/02/2024", "03/04/2024"]])
def test_an_ambiguous_column_stays_text_with_a_warning(convert, texts):
    result = convert(column(texts), types="infer")
    assert result.columns["v"] == texts
    assert "'v' is ambiguous" in result.warnings


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("1", "K", ["1", "K"]),
        ("1", "2.5", [1, 2.5]),
        ("1,200", "3,5", [1.2, 3.5]),
        ("", "7", [None, 7]),
    ],
)
def test_the_last_value_of_the_file_counts(convert, small_groups, first, last, expected):
    values = convert(column([first] * 1000 + [last]), types="infer").columns["v"]
    assert values == [expected[0]] * 1000 + [expected[1]]


def test_infer_types_the_text_fields_of_a_dbf(convert):
    dbf = make_dbf([("A", "C", 3), ("B", "C", 3), ("D", "N", 6, 3)], [("12", "012", "1.234")])
    assert convert(dbf, types="infer").columns == {"A": [12], "B": ["012"], "D": [Decimal("1.234")]}


@pytest.mark.parametrize(
    ("declared", "texts", "values"),
    [
        ("integer", ["007", "1.234.567"], [7, 1234567]),
        ("integer", ["", ""], [None, None]),
        ("float", ["1,5", "1,200"], [1.5, 1.2]),
        ("float:comma", ["1.200"], [1200]),
        ("Decimal(6, 2)", ["1.234,5"], [Decimal("1234.50")]),
        ("date", ["31012024", "01022024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        ("date:mdy", ["01/02/2024 00:00"], [date(2024, 1, 2)]),
        ("timestamp", ["2024-01-31"], [naive(2024, 1, 31)]),
        ("time", ["9:30"], [time(9, 30)]),
        ("boolean", ["Sim", "NÃO", "1"], [True, False, True]),
        ("string", ["12"], ["12"]),
    ],
)
def test_a_declared_type_holds_whatever_the_file_looks_like(convert, declared, texts, values):
    result = convert(column(texts), types="infer", column_types={"V": declared})
    assert (result.columns["v"], result.warnings) == (values, "")


def test_what_does_not_fit_a_declared_type_is_rescued(convert):
    result = convert(column(["1", "K"]), column_types={"v": "integer", "w": "date"})
    assert result.columns["v"] == [1, None]
    assert json.loads(result.columns["_rescued"][1]) == {"v": "K"}
    assert "no column 'w'" in result.warnings


def test_a_declared_type_says_which_ambiguous_reading_it_took(convert):
    result = convert(column(["01/02/2024"]), column_types={"v": "date"})
    assert result.columns["v"] == [date(2024, 2, 1)]
    assert "It was read with the day first" in result.warnings


def test_a_spelling_for_text_does_not_misread_the_files_own_numbers_and_dates(convert):
    dbf = make_dbf([("N", "N", 5, 3), ("D", "D", 8)], [("1.234", "20120112")])
    result = convert(dbf, column_types={"n": "float:comma", "d": "date:dmy"})
    assert result.columns == {"N": [1.234], "D": [date(2012, 1, 12)]}
    mixed = '[{"n": 1.234}, {"n": "5,5"}]'
    assert convert(mixed, types="infer").columns["n"] == ["1.234", "5,5"]
    assert convert(mixed, column_types={"n": "float"}).columns["n"] == [1.234, 5.5]


def test_a_declared_type_holds_across_files_that_disagree(convert):
    for kind in "CD":
        result = convert(make_dbc([("DT", kind, 8)], [["20240131"]]), column_types={"dt": "date"})
        assert result.columns == {"DT": [date(2024, 1, 31)]}


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimiter": ";;"},
        {"delimiter": '"'},
        *({"column_types": {"a": name}} for name in ("money", "decimal(39,0)", "date:comma")),
    ],
)
def test_a_wrong_option_is_a_usage_error(options):
    with pytest.raises(UsageError):
        check_options(ConvertOptions(**options))


def test_parts_unite_their_columns_by_name_without_loss(convert):
    first = make_dbc(
        [("id", "N", 3), ("DT", "D", 8), ("F", "F", 5, 1), ("OLD", "C", 3)],
        [(1, "****", 0.5, "São")],
    )
    fields = [("NEW", "L", 1), ("DT", "C", 8), ("ID", "N", 5, 2), ("F", "N", 2)]
    second = make_dbf(fields, [(True, "2024", 2.5, 3)] * 2, encoding="cp850")
    result = convert(first, second)
    assert result.columns == {
        "id": [1, Decimal("2.5"), Decimal("2.5")],
        "DT": ["****", "2024", "2024"],
        "F": [0.5, 3, 3],
        "OLD": ["São", None, None],
        "NEW": [None, True, True],
    }
    assert (result.facts.rows_by_file, result.file.num_row_groups) == ((1, 2), 2)
    assert result.facts.encoding == "cp1252"
    assert "'DT' holds values of several types" in result.warnings


def test_a_part_cannot_hold_several_tables(convert):
    with pytest.raises(FormatError, match="several tables"):
        convert("a,b\n1,2", make_zip({"x.csv": "a,b\n1,2", "y.csv": "a,b\n1,2"}))


@pytest.mark.parametrize(
    "content",
    [
        make_dbc([("UF", "C", 2), ("CPF", "N", 6), ("cpf", "C", 6)], [("AC", "SECRET", "SECRET")]),
        "Extract of SECRET\n\nUF;Cpf\nAC;SECRET\n\nSource: SECRET",
        '[{"UF": "AC", "cpf": "SECRET", "_rescued": "SECRET"}]',
    ],
)
def test_dropped_values_appear_nowhere(convert, content):
    result = convert(content, drop_columns=["CPF", "CNS"])
    assert result.columns == {"UF": ["AC"]}
    assert "SECRET" not in f"{result.warnings}{result.facts}{result.file.metadata.to_dict()}"
    assert "no column 'CNS' to drop" in result.warnings
    assert "'CPF'" not in result.warnings


@pytest.mark.parametrize("row", ["Ana,Lima,SECRET", "SECRET"])
def test_a_ragged_row_cannot_shift_a_dropped_value_into_view(convert, row):
    with pytest.raises(FormatError, match="line 3") as caught:
        convert(f"name,cpf\nBia,1\n{row}\nCaio,2\n", drop_columns=["cpf"])
    assert "SECRET" not in str(caught.value)


def test_dropping_every_column_is_an_error(convert):
    with pytest.raises(FormatError, match="no column is left"):
        convert("a,b\n1,2", drop_columns=["a", "b"])


def test_only_typed_columns_get_statistics(convert):
    group = convert("a,b\nx,2", types="infer").file.metadata.row_group(0)
    assert [group.column(at).is_stats_set for at in (0, 1)] == [False, True]
    assert group.column(0).compression == "ZSTD"


@pytest.mark.parametrize(
    "pair",
    [
        ("401.1", "401.10"),
        ("12", "12.0"),
        ("3,5", "3,50"),
        ("1e-3", "0.001"),
        ("1.000.000", "1000000"),
    ],
)
def test_two_spellings_of_one_number_stay_text_however_far_apart(convert, small_groups, pair):
    codes = [pair[0], *["7"] * 300, pair[1]]
    result = convert("code;n\n" + "".join(f"{code};1\n" for code in codes), types="infer")
    assert result.columns["code"] == codes
    assert "use --column-type" in result.warnings


def test_numbers_that_keep_their_trailing_zeros_are_still_numbers(convert):
    result = convert("price;n\n1.50;1\n2.00;1\n1.50;1\n", types="infer")
    assert (result.columns["price"], result.warnings) == ([1.5, 2.0, 1.5], "")


@pytest.mark.parametrize("last", ["7;x", "seven;x", "7;x;surplus"])
def test_groups_written_while_the_next_is_read_keep_their_values(
    convert, small_groups, monkeypatch, last
):
    write = pq.ParquetWriter.write_batch
    monkeypatch.setattr(parquet_writer, "_LARGE_GROUP", 1)
    monkeypatch.setattr(
        pq.ParquetWriter, "write_batch", lambda *batch: sleep(0.01) or write(*batch)
    )
    words = [f"w{at * at % 89 % (at // 100 + 2)}" for at in range(700)]
    text = "n;word\n" + "".join(f"{at};{word}\n" for at, word in enumerate(words))
    expected = None if "surplus" in last else "x"
    assert convert(text + last, types="infer").columns["word"] == [*words, expected]


def test_a_failure_of_a_write_in_the_background_fails_the_file(convert, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(parquet_writer, "_LARGE_GROUP", 1)
    monkeypatch.setattr(pq.ParquetWriter, "write_batch", fail)
    with pytest.raises(OSError, match="No space"):
        convert("a,b\n1,2\n")
