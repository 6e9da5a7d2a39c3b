"""The C core through its binding. tests/fuzz/sanitize runs this file under the sanitizers."""

import random
import struct
import zlib
from datetime import date
from decimal import Decimal

import pytest

from ingest.formats import _core
from ingest.formats.batches import Builder, Cells
from ingest.formats.columns.types import DATE, ColumnType, Kind
from ingest.formats.encoding import Decoder
from ingest.formats.errors import DamagedError
from ingest.formats.readers.dbc import explode
from ingest.formats.text.csv_dialect import Dialect
from ingest.formats.text.line_log import LineLog
from tests.support.builders import implode


def exploded(stream, piece=1 << 20):
    pieces = (stream[at : at + piece] for at in range(2, len(stream), piece))
    return b"".join(bytes(block) for block in explode(stream[:2], pieces))


def texts_of(cells):
    texts = [*cells.distinct(), None]
    return [texts[index] for index in cells.indices]


def read(texts, column_type, layout):
    cells = Cells.of(texts)
    values, fits = _core.read_values(cells.strings, column_type)
    filled, data = _core.spread(column_type.kind, values, fits, cells.indices)
    return [
        value[0] if filled[row // 8] >> row % 8 & 1 else None
        for row, value in enumerate(struct.iter_unpack(layout, data))
    ]


def test_crc_equals_zlibs_at_every_size():
    data = random.Random(1).randbytes(700)
    for size in range(700):
        assert _core.crc32(data[1:size], size) == zlib.crc32(data[1:size], size)


def test_the_formats_published_example_explodes():
    assert exploded(bytes.fromhex("00048224258f807f")) == b"AIAIAIAIAIAIA"


def test_coded_literals_explode():
    # Made by another implementation, in its ASCII mode.
    assert (
        exploded(
            bytes.fromhex(
                "01046c200190ea1ec9914d1ddff7cb97810480ad02238f2bc1c1f6401704811e481207fc03"
            )
        )
        == "São Paulo, São Luís; 0123 ~{}\0\n".encode()
    )


@pytest.mark.parametrize("window_bits", [4, 5, 6])
@pytest.mark.parametrize("piece", [1, 7, 1 << 20])
def test_explode_restores_runs_and_noise_however_input_arrives(window_bits, piece):
    rng = random.Random(window_bits)
    data = b"".join(rng.randbytes(rng.randint(1, 70)) * rng.choice([1, 2, 300]) for _ in range(120))
    assert len(data) > 1 << 18
    assert exploded(implode(data, window_bits), piece) == data


def test_a_match_that_reaches_before_the_start_is_corrupt():
    with pytest.raises(DamagedError, match="corrupt"):
        exploded(b"\x00\x06" + b"\xff" * 20)


def test_interning_keeps_every_value_apart():
    rng = random.Random(2)
    values = ["".join(rng.choices("a\0é", k=rng.randint(0, 12))) or None for _ in range(20_000)]
    cells = Cells.of(values)
    assert texts_of(cells) == values
    assert cells.distinct_count == len(set(values) - {None})
    assert cells.empty_count == values.count(None)


def test_a_table_fills_up_and_starts_again():
    builder, log = Builder(1, 2), bytearray(16)
    layout = struct.pack("3I", 1, 2, 0)
    assert _core.read_dbf(builder.table, b" a *bb cc dd", 3, layout, log) == (9, 1)
    assert texts_of(builder.take()[0]) == ["a", "cc"]
    assert _core.read_dbf(builder.table, b" dd e", 3, layout, log) == (3, 0)
    assert texts_of(builder.take()[0]) == ["dd"]


ODD_ROW = 3


def shape(cells, least=None):
    return cells, least or cells, cells, b"", b"", False, False


def test_rows_split_alike_one_by_one_and_in_bulk():
    text = b'a,"b""c"\r\n"d\ne",f,g\n'
    assert [line.cells for line in Dialect(44).split(text, True)] == [
        [b"a", b'b"c'],
        [b"d\ne", b"f", b"g"],
    ]
    builder = Builder(3, 9)
    csv, log = Dialect(44).of(text, True), LineLog(1)
    status, at, _ = _core.read_csv(builder.table, csv, 0, len(text), shape(2), log.counters)
    assert (status, text[at:], log.line) == (ODD_ROW, b'"d\ne",f,g\n', 2)
    _core.add_row(builder.table, [b"", b"", b"whole"])
    assert list(map(texts_of, builder.take())) == [["a", None], ['b"c', None], [None, "whole"]]


def columns_on_both_paths(width, feed):
    """What `feed` puts in a table, after checking that the portable code gives the same bytes."""
    found = []
    try:
        for portable in (True, False):
            _core.choose_instructions(portable)
            builder = Builder(width, 5000)
            found.append((feed(builder.table), builder.take()))
    finally:
        _core.choose_instructions(False)
    assert found[0] == found[1]
    return found[0][1]


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 16, 31, 32, 33, 63, 64, 65])
@pytest.mark.parametrize("trim_left", [False, True])
def test_fields_lose_only_their_padding_with_or_without_vectors(size, trim_left):
    rng = random.Random(size)
    texts = ["".join(rng.choices("ab \0", k=rng.randint(0, size))) for _ in range(300)]
    fields = [text.ljust(size, rng.choice("  \0")) for text in rng.choices(texts, k=1500)]
    data = "".join(" " + field for field in fields).encode()
    layout = struct.pack("3I", 1, size, trim_left)
    (cells,) = columns_on_both_paths(
        1, lambda table: _core.read_dbf(table, data, size + 1, layout, bytearray(16))
    )
    due = [(str.strip if trim_left else str.rstrip)(field, " \0") or None for field in fields]
    assert (texts_of(cells), cells.distinct_count) == (due, len(set(due) - {None}))


def test_rows_split_alike_with_or_without_vectors():
    rng = random.Random(5)
    cells = ["", "x", '""', '"a,b"', "y" * 61, f'"{"z" * 62}"'] * 6 + [
        '"a""b"',
        '"\n"',
        '5"',
        '"a" ',
    ]
    ends = ["\n", "\r\n", "\r"]
    lines = [
        ",".join(rng.choices(cells, k=rng.randint(3, 5))) + rng.choice(ends) for _ in range(3000)
    ]
    text = "".join(lines).encode()

    def feed(table):
        log, csv = LineLog(1), Dialect(44).of(text, True)
        at, stops = 0, []
        while at < len(text):
            status, at, _ = _core.read_csv(table, csv, at, len(text), shape(4, 3), log.counters)
            stops.append((status, at))
            if status:
                at = next((line.end for line in Dialect(44).split(text, True, at)), len(text))
        return stops, log.counters

    assert columns_on_both_paths(5, feed)[0].rows > 1500


def test_recoding_takes_exactly_what_python_calls_utf8():
    rng = random.Random(3)
    alphabet = b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5"
    values = list({bytes(rng.choices(alphabet, k=4)) for _ in range(20_000)})
    strings = _core.recode(Cells.of(values).strings, b"\x01?\0\0" * 128, True)
    expected = "".join(value.decode(errors="surrogateescape") for value in values)
    assert strings[1] == expected.encode(errors="replace")
    assert texts_of(Decoder(None).decode([Cells.of([b"S\xe3o"])])[0]) == ["São"]


def test_floats_equal_pythons():
    rng = random.Random(4)
    texts = [repr(rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300)) for _ in range(2000)]
    texts += [f"{rng.uniform(0, 1e6):.{rng.randint(0, 9)}f}" for _ in range(2000)]
    texts += ["0." + "3" * 200, "-Infinity", "-0.0", "+.5"]
    assert read(texts, ColumnType(Kind.FLOAT), "d") == list(map(float, texts))
    assert read(["1e999", "1e-999", "1e", ".", "1 2"], ColumnType(Kind.FLOAT), "d") == [None] * 5


def test_integers_and_decimals_are_exact_or_do_not_fit():
    texts = [str(2**63 - 1), str(-(2**63)), str(2**63), "12.00", "12.5", "1.2e3", "9" * 99, "NaN"]
    expected = [2**63 - 1, -(2**63), None, 12, None, 1200, None, None]
    assert read(texts, ColumnType(Kind.INTEGER), "q") == expected
    texts = ["9" * 36 + ".99", "-0.5", "100200.030", "1" + "0" * 36, "0.001"]
    values = read(texts, ColumnType(Kind.DECIMAL, precision=38, scale=2), "16s")
    assert [value and int.from_bytes(value, "little", signed=True) for value in values] == [
        10**38 - 1,
        -50,
        Decimal(texts[2]) * 100,
        None,
        None,
    ]
    assert _core.measure(Cells.of(["-120.50", "x"]).strings, ColumnType(Kind.FLOAT))[:5] == (
        1,
        1,
        3,
        2,
        4,
    )


def test_dates_equal_pythons():
    days = [date.fromordinal(number) for number in range(1, date.max.toordinal(), 499)]
    epoch = date(1970, 1, 1)
    assert read([day.isoformat() for day in days], DATE, "i") == [
        (day - epoch).days for day in days
    ]
    impossible = [
        "19000229",
        "20230431",
        "00000101",
        "20231301",
        "20230100",
        "2023-01/02",
        "202311",
    ]
    assert read(impossible, DATE, "i") == [None] * 7


def offsets(*values):
    return struct.pack(f"{len(values)}i", *values)


def table():
    return _core.new_table(2, bytearray(80))


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.explode(bytes(9), -1, bytearray(999), 0, False, 6),
        lambda: _core.explode(bytes(9), 0, bytearray(999), 0, False, 7),
        lambda: _core.new_table(0, bytearray(8)),
        lambda: _core.new_table(3, bytearray(8)),
        lambda: _core.read_dbf(table(), b"ab", 2, offsets(1, 1, 0), bytearray(16)),
        lambda: _core.read_dbf(table(), b"ab", 2, offsets(1, 1, 0, 1, 2, 0), bytearray(16)),
        lambda: _core.read_dbf(table(), b"ab", 2, offsets(1, 1, 0, 1, 1, 0), bytearray(8)),
        lambda: _core.read_csv(
            table(), Dialect(44).of(b"a", True), 0, 2, shape(1), LineLog(1).counters
        ),
        lambda: _core.read_json(b"1", 2, False, True, 9),
        lambda: _core.read_json(b"1", 0, False, True, 10**6),
        lambda: _core.keep(offsets(0), (offsets(0, 1), b"a"), offsets(1)),
        lambda: _core.keep(offsets(1), (offsets(0, 1), b"a"), offsets(0)),
        lambda: _core.add_row(table(), [b"a"]),
        lambda: _core.read_fixed(table(), b"a\n", b"", False, LineLog(1).counters),
        lambda: _core.split_row(Dialect(44).of(b"a", True), 2, 1),
        lambda: _core.split_row(Dialect(44, quote=10).of(b"a", True), 0, 1),
        lambda: _core.split_row(Dialect(44, escape=34).of(b"a", True), 0, 1),
        lambda: _core.split_row(Dialect(34).of(b"a", True), 0, 1),
        lambda: _core.tally((offsets(0, 1), b"a"), bytearray(8)),
        lambda: _core.recode((offsets(0, 1), b"a"), bytes(4), True),
        lambda: _core.measure((offsets(0, 2), b"a"), DATE),
        lambda: _core.measure((offsets(0, 9, 1), b"a"), DATE),
        lambda: _core.measure((b"", b""), DATE),
        lambda: _core.read_values((offsets(0), b""), ColumnType(Kind.TEXT)),
        lambda: _core.spread(Kind.DATE, b"", b"\1", offsets(0)),
    ],
)
def test_the_binding_refuses_arguments_that_would_lead_out_of_bounds(call):
    with pytest.raises(ValueError, match="out of range"):
        call()
