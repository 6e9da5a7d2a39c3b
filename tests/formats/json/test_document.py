"""The shapes in which publishers put their records."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

EARLY = [{"uf": "AC", "n": 1}, {"uf": "RR", "n": 2}]
LATE = [{"uf": "AC", "n": 3}]
WARDS = [{"ward": "ICU", "beds": 4}]


@pytest.mark.parametrize(
    "document",
    [
        {"2023": EARLY, "2024": LATE},
        {"years": {"2023": {"data": EARLY}, "2024": {"data": LATE}}, "total": 3},
    ],
)
def test_arrays_of_like_records_are_one_table_that_keeps_their_keys(convert, document):
    result = convert(json.dumps(document))
    keys = ["2023", "2023", "2024"]
    assert result.columns == {"uf": ["AC", "RR", "AC"], "n": [1, 2, 3], "key": keys}
    assert result.doubts == []


def test_arrays_of_other_records_are_tables_of_their_own(convert):
    text = json.dumps({"cases": EARLY, "wards": WARDS, "notes": [{"text": "x"}]})
    tables = {name: table.to_pylist() for name, table in convert(text).tables.items()}
    assert tables == {"cases": EARLY, "wards": WARDS}
    assert convert(text, tables="wards").table.to_pylist() == WARDS


@pytest.mark.parametrize(
    ("other", "doubts"), [(LATE, ["other-table"]), (WARDS * 9, ["other-table"]), (WARDS, [])]
)
def test_records_beside_the_usual_array_are_a_doubt_if_like_it_or_larger(convert, other, doubts):
    result = convert(json.dumps({"data": EARLY, "more": other}))
    assert (result.table.to_pylist(), result.doubts) == (EARLY, doubts)


@pytest.mark.parametrize(
    ("document", "doubts"),
    [
        ({"2023": [["uf", "n"], ["AC", 1]], "2024": [["uf", "n"], ["RR", 2]]}, ["other-table"]),
        ({"notas": EARLY * 2, "wards": WARDS}, ["other-table"]),
        ({"a": {"data": EARLY, "total": 2}, "b": {"data": LATE, "total": 2}}, ["one-page"]),
        ({"a": {"data": EARLY, "total": 2}, "b": {"data": LATE, "total": 1}}, []),
        ({"total": 4, "cases": EARLY * 2, "wards": WARDS}, []),
    ],
)
def test_no_array_is_lost_or_short_without_a_doubt(convert, document, doubts):
    assert convert(json.dumps(document)).doubts == doubts


def test_keys_are_not_quoted_when_columns_are_dropped(convert):
    result = convert(json.dumps({"data": EARLY, "11144477735": 1}), drop_columns=["n"])
    assert "11144477735" not in result.warnings


@pytest.mark.parametrize(
    "wrap", [list, lambda rows: {"fields": [{"name": "uf"}], "features": rows}]
)
def test_the_attributes_of_arcgis_are_the_columns(convert, wrap):
    text = json.dumps(wrap([{"attributes": one, "geometry": {"x": 1}} for one in EARLY]))
    assert convert(text).table.to_pylist() == [one | {"geometry": '{"x":1}'} for one in EARLY]
    assert list(convert(text, drop_columns=["uf"]).columns) == ["n", "geometry"]


def test_a_record_of_sidras_labels_is_no_row(convert):
    rows = [{"V": "...", "D1N": "Brasil"}, {"V": "12", "D1N": "Norte"}]
    text = json.dumps([{"V": "Valor", "D1N": "Região"}, *rows])
    result = convert(text)
    assert result.table.to_pylist() == rows
    assert [(each.level, each.code) for each in result.findings] == [("note", "labels")]
    assert convert(text, no_header=True).facts.rows == 3


def test_a_record_that_may_be_labels_is_a_doubt_that_an_option_settles(convert):
    rows = [{"a": "2020", "b": 1}, {"a": "2021", "b": 2}]
    text = json.dumps([{"a": "Ano", "b": "Casos"}, *rows])
    assert convert(text).doubts == ["header"]
    assert convert(text, header_row="1").table.to_pylist() == rows
    assert convert(text, no_header=True).doubts == []
    assert convert(json.dumps([{"a": "ignorado", "b": "ignorado"}, *rows])).doubts == []


def test_the_world_banks_error_is_no_row(convert):
    text = json.dumps([{"message": [{"id": "120", "key": "Invalid value", "value": "x"}]}])
    assert convert(text).doubts == ["error-body"]


SHAPES = [
    lambda rows: rows,
    lambda rows: [{"page": 1, "pages": 1, "total": len(rows)}, rows],
    lambda rows: {"features": [{"attributes": row} for row in rows]},
    lambda rows: {"meta": {"fields": [{"x": 1}]}, "result": {"casos": rows}, "n": 0},
    lambda rows: {str(at): rows[at : at + 2] for at in range(0, len(rows), 2)},
]


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.fixed_dictionaries({"t": st.text(min_size=1), "i": st.integers(-99, 99)}),
        min_size=1,
        max_size=7,
    ),
    shape=st.sampled_from(SHAPES),
    indent=st.sampled_from([None, 1, 400]),
)
def test_every_shape_gives_the_records_back(convert, small_groups, rows, shape, indent):
    result = convert(json.dumps(shape(rows), indent=indent))
    assert (result.table.select(["t", "i"]).to_pylist(), result.doubts) == (rows, [])
