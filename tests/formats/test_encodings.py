import pytest

from ingest.core.errors import FormatError
from tests.support.builders import make_dbf

PLACES = ["São Paulo", "Conceição", "BRASÍLIA", "Maceió", "1º andar", "AÇÃO"]


def csv_of(values, encoding):
    rows = (f"{at};{value}\n" for at, value in enumerate(values, 1))
    return "".join(["n;município\n", *rows]).encode(encoding)


@pytest.mark.parametrize(
    ("written", "recorded"),
    [
        *((name, name) for name in ("utf-8", "cp1252", "cp850", "utf-16", "utf-32")),
        *((name, name) for name in ("utf-16-le", "utf-16-be")),
        ("utf-8-sig", "utf-8"),
        ("latin-1", "cp1252"),
        ("mac-roman", "mac-roman"),
    ],
)
def test_the_encoding_is_detected_and_recorded(convert, written, recorded):
    result = convert(csv_of(PLACES, written))
    assert result.columns == {"n": list("123456"), "município": PLACES}
    assert result.facts.encoding == recorded


@pytest.mark.parametrize("driver", [0x00, 0x02, 0x03, 0x57, 0x01, 0xC9])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp850"])
def test_the_text_overrules_the_driver_byte(convert, encoding, driver):
    dbf = make_dbf([("NOME", "C", 20)], [[one] for one in PLACES], encoding=encoding, driver=driver)
    assert convert(dbf).columns["NOME"] == PLACES


@pytest.mark.parametrize("encoding", ["cp1252", "cp850"])
@pytest.mark.parametrize(
    "text", ["José", "Pará", "JOSÉ", "AMAPÁ", "João", "Ceará-Mirim", "CONCEIÇÃO", "2º", "Zürich"]
)
def test_one_word_is_enough_evidence(convert, text, encoding):
    assert convert(make_dbf([("A", "C", 20)], [[text]], encoding=encoding)).columns["A"] == [text]


@pytest.mark.parametrize(
    "text", ["\u201cum\u201d \u2013 d\u2019agua", "R$\xa010", "5 \u20ac", "Rio\xa0Branco"]
)
def test_windows_punctuation_is_not_taken_for_dos_letters(convert, text):
    assert convert(f"a;b\n1;{text}".encode("cp1252")).columns["b"] == [text]


@pytest.mark.parametrize(
    ("raw", "driver", "text"),
    [("Москва".encode("cp1251"), 0xC9, "Москва"), (b"\x9c\xa2d\xa6", 0x69, "Łódź")],
)
def test_the_driver_byte_names_other_alphabets(convert, raw, driver, text):
    assert convert(make_dbf([("A", "C", 9)], [[raw]], driver=driver)).columns["A"] == [text]


def test_scrambled_identifiers_keep_every_byte_and_do_not_sway_the_choice(convert):
    rows = [[bytes([0x7B, 0x80 + at % 5, 0x81, 0x80 + at // 5, 0x7E])] for at in range(25)]
    result = convert(make_dbf([("A", "C", 5)], [*rows, ["São"]]))
    assert result.columns["A"][0] == "{\u20ac\x81\u20ac~"
    assert result.columns["A"][-1] == "São"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp850"])
def test_the_last_row_counts(convert, small_groups, encoding):
    values = ["1º"] * (encoding != "utf-8") + ["plain"] * 500 + PLACES
    content = "a;b\n" + "".join(f"1;{value}\n" for value in values)
    assert convert(content.encode(encoding)).columns["b"] == values


def test_a_choice_that_later_rows_overturn_is_undone(convert, small_groups):
    values = ["É"] + ["plain"] * 300 + PLACES
    result = convert(make_dbf([("A", "C", 12)], [[one] for one in values], encoding="cp850"))
    assert (result.columns["A"], result.facts.encoding) == (values, "cp850")


def test_utf8_with_rows_in_latin1_reads_both(convert, small_groups):
    result = convert(csv_of(PLACES * 50, "utf-8") + "9;Belém".encode("latin-1"))
    assert result.columns["município"] == [*PLACES * 50, "Belém"]
    assert result.facts.encoding == "utf-8+cp1252"
    assert "mixes encodings" in result.warnings


def test_a_pair_of_bytes_that_happens_to_be_utf8_stays_as_it_is(convert):
    values = [*PLACES * 3, "\u201cCAFÉ\u201d"]
    result = convert(csv_of(values, "cp1252"))
    assert result.columns["município"] == values
    assert "1 character would fit UTF-8" in result.warnings


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Москва"), ("shift_jis", "表ソ"), ("UTF8", "é"), ("utf-16", "é")],
)
def test_a_named_encoding_is_obeyed(convert, encoding, text):
    assert convert(f"a\\b|c\n{text}|1".encode(encoding), encoding=encoding).columns["a\\b"] == [
        text
    ]
    if encoding != "utf-16":
        dbf = make_dbf([("A", "C", 9)], [[text]], encoding=encoding)
        assert convert(dbf, encoding=encoding).columns["A"] == [text]


def test_an_alphabet_that_we_do_not_detect_is_a_doubt(convert):
    assert convert("a;b\n1;Москва".encode("cp1251")).doubts == ["encoding"]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize(
    "content", [csv_of(PLACES, "cp1252"), make_dbf([("A", "C", 3)], [["São"]])]
)
def test_text_that_is_not_in_the_named_encoding_is_refused(convert, content, encoding):
    with pytest.raises(FormatError, match=f"not valid {encoding}"):
        convert(content, encoding=encoding)


def test_utf16_that_is_cut_within_a_character_is_refused(convert):
    with pytest.raises(FormatError, match="not valid utf-16"):
        convert(csv_of(PLACES, "utf-16")[:-1])
