"""No value of a row that --keep-rows leaves out stays in the file."""

import io

import pyarrow as pa
import pyarrow.parquet as pq


def test_a_dictionary_within_a_list_keeps_only_the_kept_rows_values(convert):
    names = pa.array([["ana"], ["bia"]], pa.list_(pa.dictionary(pa.int32(), pa.string())))
    pq.write_table(pa.table({"city": [1, 2], "names": names}), source := io.BytesIO())
    result = convert(source.getvalue(), keep_rows="city = 2")
    assert result.columns["names"] == [["bia"]]
    assert result.table["names"].chunk(0).values.dictionary.to_pylist() == ["bia"]


def test_only_kept_rows_are_rescued_and_a_null_condition_keeps_none(convert, small_groups):
    rows = [f"{n % 3 or ''};{'x' if n in (4, 200) else n}\n" for n in range(300)]
    result = convert(
        "".join(["city;age\n", *rows]), keep_rows="city = '2'", column_types={"age": "integer"}
    )
    assert result.columns["age"] == [None if n == 200 else n for n in range(2, 300, 3)]
    assert "1 value did not fit" in result.warnings
