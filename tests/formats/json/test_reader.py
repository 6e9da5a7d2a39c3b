import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import FormatError

RECORDS = [{"id": 1, "city": "São Paulo", "ok": True}, {"ok": None, "id": 2, "price": 1.5}]
COLUMNS = {"id": [1, 2], "city": ["São Paulo", None], "ok": [True, None], "price": [None, 1.5]}
ARRAY = json.dumps(RECORDS, ensure_ascii=False)
LINES = "".join(json.dumps(record) + "\r\n\r\n" for record in RECORDS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("text", "report"),
    [
        (ARRAY, ""),
        (LINES, ""),
        (json.dumps(RECORDS, indent=2), ""),
        (json.dumps(RECORDS[:1]) + json.dumps(RECORDS[1:]), ""),
        (f'{{"casos": {ARRAY}}}', ""),
        (
            f'{{"links": [{{"a": 1}}], "meta": {{}}, "casos": {ARRAY}, "n": 2}}',
            "left out: links, n.",
        ),
        (
            f'{{"result": {{"records": {ARRAY}, "notes": [{{"a": "{"x" * 200}"}}]}}}}',
            "result.notes",
        ),
    ],
)
def test_arrays_wrapped_arrays_and_lines_give_the_same_table(convert, text, report, encoding):
    result = convert(text.encode(encoding))
    assert result.columns == COLUMNS
    assert report in result.warnings
    assert bool(report) == bool(result.warnings)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("[]", {"value": []}),
        ('{"data": []}', {"value": []}),
        ("[1, null]", {"value": [1, None]}),
        ('[["a", "b"], [1], [3, 4, 5]]', {"a": [1, 3], "b": [None, 4], "column_3": [None, 5]}),
        ('["a", "b"]\n[1, 2]\n', {"a": [1], "b": [2]}),
        ('{"fields": [{"id": "a"}], "records": [["x"]]}', {"a": ["x"]}),
        ('{"a": 1, "tags": ["x"]}', {"a": [1], "tags": ['["x"]']}),
        ('{"a": [{"b": 1}]}\n{"a": []}', {"a": ['[{"b":1}]', "[]"]}),
        ('[{"a": {"n": 1.10, "t": ["é", null, true]}}]', {"a": ['{"n":1.10,"t":["é",null,true]}']}),
        ('[{"a": 1, "a": 2, "": 3}]', {"a": [1], "a_2": [2], "column_3": [3]}),
        ('[{"a": 1}, {"a": "007"}, {"a": false}]', {"a": ["1", "007", "false"]}),
        ('[{"a": 1}, {"a": ""}, {}]', {"a": [1, None, None]}),
        ('[{"a": 12345678901234567890123}]', {"a": [Decimal(12345678901234567890123)]}),
        ('[{"a": 9007199254740993}, {"a": 0.5}]', {"a": [9007199254740993, Decimal("0.5")]}),
        ('[{"a": 0.30000000000000004}, {"a": -Infinity}]', {"a": [0.1 + 0.2, float("-inf")]}),
        ('[{"a": 1}, {"a": 1e999}]', {"a": [1, None], "_rescued": [None, '{"a": "1e999"}']}),
        ('[{"a": "\\ud800"}]', {"a": ["\\ud800"]}),
    ],
)
def test_no_value_is_lost_whatever_its_shape(convert, text, columns):
    assert convert(text).columns == columns


def test_types_text_and_infer_apply(convert):
    text = '[{"n": 1.50, "t": "31/01/2024", "code": "007"}]'
    assert convert(text, types="text").columns["n"] == ["1.50"]
    assert list(convert(text, types="infer").types.values()) == ["double", "date32[day]", "string"]


def test_a_late_key_and_a_late_type_reach_the_schema(convert, small_groups):
    columns = convert(json.dumps([{"a": 1}] * 999 + [{"b": True, "a": "x"}])).columns
    assert columns == {"a": ["1"] * 999 + ["x"], "b": [None] * 999 + [True]}


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('[{"a": 1},\n{"a": 2}', 2),
        ('[{"a": 1},\n{"a": "cut', 2),
        ('{"data": [{"a": 1}]', 1),
        ('{"data": [{"a": 1}], 5}', 1),
        ('{"a": 1}\n' * 500 + "{oops}\n" + '{"a": 1}\n' * 500, 501),
    ],
)
def test_cut_or_invalid_json_is_refused_with_its_line(convert, small_groups, text, line):
    with pytest.raises(FormatError, match=f"not valid at line {line}:"):
        convert(text)


@pytest.mark.parametrize("preface", ["```json\n", "// exported today\n", "/* a,\nb */"])
def test_json_behind_a_comment_is_not_mistaken_for_csv(convert, preface):
    with pytest.raises(FormatError, match="JSON behind a comment"):
        convert(preface + LINES)


@settings(max_examples=40)
@given(
    records=st.lists(
        st.fixed_dictionaries(
            {
                "t": st.text(min_size=1),
                "i": st.none() | st.integers(-(2**63), 2**63 - 1),
                "f": st.floats(allow_nan=False),
            }
        ),
        min_size=1,
        max_size=6,
    ),
    escaped=st.booleans(),
)
def test_random_records_round_trip(convert, small_groups, records, escaped):
    text = json.dumps(records * 50, ensure_ascii=escaped)
    assert convert(text).table.to_pylist() == records * 50
