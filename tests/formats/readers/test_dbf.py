import json
import struct
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import FormatError
from tests.support.builders import compress_dbf, make_dbc, make_dbf

FIELDS = [("CODE", "C", 7), ("N", "N", 5)]
ROWS = [(f"{at:07}", at) for at in range(150)]
COLUMNS = {"CODE": [row[0] for row in ROWS], "N": list(range(150))}


def patched(content, at, new):
    return content[:at] + new + content[at + len(new) :]


@pytest.mark.parametrize("make", [make_dbf, make_dbc])
def test_each_field_type_gets_its_arrow_type(convert, make):
    fields = [("C", "C", 9), ("I", "N", 4), ("X", "N", 7, 2), ("BIG", "N", 20)]
    fields += [("F", "F", 10, 3), ("D", "D", 8), ("L", "L", 1)]
    row = (" 0023957", -12, Decimal("60.10"), 10**19, 1.5, date(201, 2, 3), True)
    result = convert(make(fields, [row, [None] * 6 + ["?"]]))
    assert list(result.columns.values()) == [[value, None] for value in row]
    assert list(result.types.values()) == [
        *("string", "int64", "decimal128(9, 2)", "decimal128(20, 0)"),
        *("double", "date32[day]", "bool"),
    ]
    assert not result.warnings


def test_types_text_gives_each_value_as_written(convert):
    fields = [("N", "N", 6, 2), ("D", "D", 8), ("L", "L", 1)]
    result = convert(make_dbf(fields, [("1.50", "15/05/20", True)]), types="text")
    assert result.columns == {"N": ["1.50"], "D": ["15/05/20"], "L": ["T"]}


@pytest.mark.parametrize("make", [make_dbf, make_dbc])
def test_zero_rows_is_a_valid_file(convert, make):
    result = convert(make(FIELDS, []))
    assert (result.facts.rows, result.types) == (0, {"CODE": "string", "N": "int64"})


@pytest.mark.parametrize("make", [make_dbf, make_dbc])
@pytest.mark.parametrize(
    "terminator", [b"\r", b"\r\0", b"\0", b"", b"\r" + bytes(263), b"\0" + b"junk" * 9]
)
@pytest.mark.parametrize("end", [b"\x1a", b""])
def test_any_ending_of_header_and_file_is_read(convert, make, terminator, end):
    assert convert(make(FIELDS, ROWS, terminator=terminator, end=end)).columns == COLUMNS


def test_junk_in_the_reserved_bytes_is_ignored(convert):
    assert convert(patched(make_dbf(FIELDS, ROWS), 12, b"\1" * 20)).columns == COLUMNS


def test_only_an_asterisk_deletes_a_row(convert):
    result = convert(make_dbf(FIELDS, ROWS, flags={0: b"\0", 3: b"*", 100: b"\x1a"}))
    assert result.columns["N"] == [at for at in range(150) if at != 3]
    assert "1 record marked as deleted" in result.warnings
    assert "Kept 2 records" in result.warnings


def test_nuls_are_padding_and_asterisks_are_counted(convert):
    rows = [(b"60.00\0\0", b"0\0\0"), (bytes(7), bytes(3)), ("****", "a\nb"), ("1,5", b"a\0b")]
    result = convert(make_dbf([("N", "N", 7, 2), ("C", "C", 3)], rows))
    assert result.columns == {
        "N": [Decimal("60.00"), None, None, Decimal("1.5")],
        "C": ["0", None, "a\nb", "a\0b"],
        "_rescued": [None, None, '{"N": "****"}', None],
    }
    assert "'N': 1 value did not fit" in result.warnings


def test_odd_dates_are_rescued_and_never_guessed(convert):
    odd = ["15/05/20", "********", "20230229", "00000000"]
    columns = convert(make_dbf([("D", "D", 8)], [[text] for text in [*odd, "99991231"]])).columns
    assert columns["D"] == [None] * 4 + [date(9999, 12, 31)]
    assert [json.loads(text)["D"] for text in columns["_rescued"][:4]] == odd


def test_a_misfit_in_the_last_row_group_still_gets_rescued(convert, small_groups):
    result = convert(make_dbc(FIELDS, [*ROWS, ("x", "1.5")]))
    assert result.columns["_rescued"] == [None] * 150 + ['{"N": "1.5"}']
    assert result.file.num_row_groups == 2


def test_names_lose_their_junk_and_become_unique(convert):
    names = [b"A\0junk", b"TIPPRE  ", b"a", b"", b"A_2", b"_rescued"]
    result = convert(make_dbf([(name, "C", 1) for name in names], ["123456"]))
    assert list(result.columns) == ["A", "TIPPRE", "a_3", "column_4", "A_2", "_rescued_2"]
    assert "Column 3 repeats the name 'a'" in result.warnings
    assert "Column 4 has no name" in result.warnings


def test_clippers_long_text_fields_are_read(convert):
    dbf = make_dbf([("T", "C", 600), ("U", "C", 1)], [("x" * 599, "y")])
    assert convert(dbf).columns == {"T": ["x" * 599], "U": ["y"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dbf: dbf[: 97 + 13 * 100], "counts 150 records, but it holds 100"),
        (lambda dbf: dbf[: 97 + 13 * 100 + 5], "holds 100"),
        (lambda dbf: dbf[:97], "holds 0"),
        (lambda dbf: dbf[:64], "inside its header"),
        (lambda dbf: patched(dbf, 4, b"\x64"), "goes on after the 100 records"),
        (lambda dbf: dbf + bytes(3 << 20), "goes on after"),
        (lambda dbf: patched(dbf, 10, b"\x0e"), "do not add up"),
        (lambda dbf: patched(dbf, 0, b"\x8c"), "dBase 7"),
        (lambda dbf: patched(patched(dbf, 0, b"\x8b"), 15, b"\1"), "encrypted"),
        (lambda dbf: patched(dbf, 43, b"M"), r"'CODE' has the dBase field type 'M' \(memo\)"),
        (lambda dbf: patched(patched(dbf, 0, b"1"), 75, b"I"), "Visual FoxPro field type 'I'"),
    ],
)
def test_a_dbf_that_cannot_be_read_right_is_refused_by_name(convert, change, message):
    with pytest.raises(FormatError, match=f"^RD.dbf: .*{message}"):
        convert(change(make_dbf(FIELDS, ROWS)), name="RD.dbf")


def test_a_field_type_that_we_lack_can_be_dropped(convert):
    dbf = make_dbf([("A", "C", 1), ("MEMO", "M", 4)], [("a", b"\xff\0\1\2")])
    assert convert(dbf, drop_columns=["memo"]).columns == {"A": ["a"]}


def test_leftovers_after_the_end_mark_are_reported(convert):
    result = convert(make_dbf(FIELDS, ROWS) + b" old record")
    assert (result.columns, result.warnings) == (COLUMNS, "Left out 11 bytes after the end mark.")


def test_a_zero_crc_is_absent_and_bytes_after_the_stream_are_ignored(convert):
    result = convert(patched(make_dbc(FIELDS, ROWS), 97, bytes(4)) + b"spare")
    assert result.columns == COLUMNS
    assert "no checksum" in result.warnings


@pytest.mark.parametrize(
    "damage",
    [
        lambda dbc: dbc.replace(b"\n", b"\r\n"),
        lambda dbc: dbc[: len(dbc) // 2] + dbc,
        lambda dbc: patched(dbc, 97, b"1234"),
        lambda dbc: b"<!DOCTYPE html><title>Error</title>",
        lambda dbc: b"",
    ],
)
def test_text_mode_a_bad_resume_and_error_pages_fail(convert, damage):
    dbc = make_dbc([("A", "C", 10), ("N", "N", 5)], ROWS)
    with pytest.raises(FormatError, match=r"^RD\.dbc") as caught:
        convert(damage(dbc), name="RD.dbc")
    assert caught.type is FormatError


def test_a_dbc_whose_crc_fits_still_needs_all_its_rows(convert):
    dbf = patched(make_dbf(FIELDS, ROWS), 4, struct.pack("<I", 2**32 - 1))
    with pytest.raises(FormatError, match="holds 150"):
        convert(compress_dbf(dbf))


def test_every_cut_and_flipped_bit_of_a_dbc_is_refused_or_harmless(convert):
    dbc = make_dbc(FIELDS, ROWS[:8])
    expected = convert(dbc).columns
    cuts = [dbc[:size] for size in range(len(dbc))]
    flips = [
        patched(dbc, at, bytes([dbc[at] ^ 1 << bit])) for at in range(len(dbc)) for bit in range(8)
    ]
    harmless = 0
    for damaged in cuts + flips:
        try:
            assert convert(damaged, name="RD.dbc").columns == expected
        except FormatError as error:
            assert type(error) is FormatError  # noqa: PT017 (most, but not all, must raise)
        else:
            harmless += 1
    assert harmless < 20


TEXT = st.text("abZ09 ;ãçé", max_size=20).map(lambda text: text.rstrip() or None)
KINDS = [
    (("C", 1), st.sampled_from(["a", "1"])),
    (("C", 8), st.text("01", min_size=1, max_size=8)),
    (("C", 40), TEXT),
    (("N", 18), st.integers(-(10**16), 10**17)),
    (("N", 12, 3), st.decimals(-(10**6), 10**7, places=3)),
    (("D", 8), st.dates()),
    (("L", 1), st.booleans()),
]


@settings(max_examples=60)
@given(data=st.data(), make=st.sampled_from([make_dbf, make_dbc]))
def test_random_tables_round_trip(convert, small_groups, data, make):
    kinds = data.draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=8))
    rows = data.draw(st.lists(st.tuples(*(st.none() | values for _, values in kinds)), max_size=12))
    rows *= data.draw(st.sampled_from([1, 25]))
    fields = [(f"F{at}", *kind) for at, (kind, _) in enumerate(kinds)]
    table = convert(make(fields, rows, encoding="utf-8")).table
    assert [tuple(row.values()) for row in table.to_pylist()] == rows
