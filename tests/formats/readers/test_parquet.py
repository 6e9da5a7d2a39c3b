from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from ingest.core.errors import FormatError
from tests.formats.files import parquet

TABLE = pa.table(
    {
        "small": pa.array([1, None], pa.int8()),
        "text": ["12", "5"],
        "money": [Decimal("1.50"), None],
        "when": pa.array([datetime(2024, 1, 31, tzinfo=UTC), None], pa.timestamp("ms", "UTC")),
        "took": [timedelta(1), None],
        "nested": [{"a": [1, 2]}, None],
    }
)


@pytest.mark.parametrize("copies", [0, 1, 200])
def test_parquet_keeps_its_types_and_values(convert, small_groups, copies):
    table = pa.concat_tables([TABLE] * copies or [TABLE[:0]])
    assert convert(parquet(table, row_group_size=7)).table.equals(table)


def test_categories_become_plain_strings(convert):
    table = pa.table({"a": pa.array(["x", "", "x"]).dictionary_encode(), "b": ["", "y", None]})
    result = convert(parquet(table))
    assert result.columns == table.to_pydict()
    assert set(result.types.values()) == {"string"}


def test_options_apply_to_parquet_too(convert):
    content = parquet(TABLE)
    row = convert(content, types="text", drop_columns=["when", "took"]).table.to_pylist()[0]
    assert row == {"small": "1", "text": "12", "money": "1.50", "nested": '{"a": [1, 2]}'}
    types = convert(content, types="infer", column_types={"money": "float"}).types
    assert (types["small"], types["text"], types["money"]) == ("int8", "int64", "double")


def test_parts_whose_types_differ_become_text(convert):
    first, second = pa.table({"a": [1], "b": [2]}), pa.table({"a": [True]})
    assert convert(parquet(first), parquet(second)).columns == {"a": ["1", "true"], "b": [2, None]}


def test_bytes_that_are_not_text_are_not_passed_off_as_text(convert):
    with pytest.raises(FormatError, match="no text form"):
        convert(parquet(pa.table({"a": [b"\xff"]})), types="text")


def test_damaged_parquet_fails(convert):
    content = parquet(pa.table({"a": ["precious"]}), compression="none", write_page_checksum=True)
    for damaged in (content[:-1], content.replace(b"precious", b"precioux", 1)):
        with pytest.raises(FormatError, match="cannot be read as Parquet"):
            convert(damaged)
