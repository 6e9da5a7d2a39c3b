"""The tests that every format must pass. Subclass `FormatContract` in a pytest module."""

import gzip
import io
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import pyarrow.parquet as pq
import pytest

from ingest.core.errors import FormatError
from ingest.formats.api import convert
from ingest.formats.completeness import ending_of
from ingest.formats.registry import FORMATS

Rows = Sequence[Mapping[str, str]]

ROWS: Rows = [
    {"city": "Maceió", "code": "0270", "note": "first"},
    {"city": "São Luís", "code": "0211", "note": "second"},
    {"city": "Boa Vista", "code": "0140", "note": "third"},
]
_DAMAGED_PLACES = 12


class FormatContract:
    """Set `name`, and define `write`. The format must be installed under that name."""

    name: ClassVar[str]
    # False for a format that only --format picks.
    is_detected: ClassVar[bool] = True
    # False if the first part of a file can be a valid file, as with CSV.
    notices_cuts: ClassVar[bool] = True
    # Raise it if reading is too slow to try a cut at every byte.
    cut_step: ClassVar[int] = 1

    def write(self, rows: Rows) -> bytes:
        """A file that holds these rows. They have the same keys, and values of up to 20 letters."""
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def _use_folder(self, tmp_path: Path) -> None:
        self._input, self._output = tmp_path / "input", tmp_path / "output.parquet"

    def _read(self, content: bytes, **options: Any) -> list[dict[str, Any]]:
        self._input.write_bytes(content)
        if not self.is_detected:
            options["format"] = self.name
        convert(self._input, self._output, **options)
        with pq.ParquetFile(self._output) as file:
            return file.read().to_pylist()

    def test_it_is_in_the_table_under_its_own_name(self) -> None:
        kind = FORMATS.get(self.name)
        assert kind, f"No entry point of the group ingest.formats is named {self.name!r}."
        assert kind.name == self.name

    def test_it_gives_back_the_rows_whatever_the_file_is_called(self) -> None:
        assert self._read(self.write(ROWS)) == ROWS

    def test_the_format_option_picks_it(self) -> None:
        assert self._read(self.write(ROWS), format=self.name) == ROWS

    def test_a_long_table_keeps_every_row_in_order(self) -> None:
        rows = [{"city": f"city {at}", "code": f"0{at}"} for at in range(1500)]
        assert self._read(self.write(rows)) == rows

    def test_it_is_read_inside_gzip_and_zip(self) -> None:
        content, buffer = self.write(ROWS), io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("member", content)
        assert self._read(gzip.compress(content)) == ROWS
        assert self._read(buffer.getvalue()) == ROWS

    def test_a_dropped_column_is_gone(self) -> None:
        rows = self._read(self.write(ROWS), drop_columns=["code"])
        assert rows == [{"city": row["city"], "note": row["note"]} for row in ROWS]

    @pytest.mark.parametrize(
        "head", [b"", b"city,code\nNatal,0240\n", b'[{"a": 1}]', b"%PDF-1.7\n", b"<html>"]
    )
    def test_it_does_not_claim_other_files(self, head: bytes) -> None:
        kind = FORMATS.get(self.name)
        assert kind
        assert not kind().matches(head)

    def test_no_first_part_of_a_file_passes_for_whole(self) -> None:
        content = self.write(ROWS)
        for size in range(0, len(content), self.cut_step):
            self._input.write_bytes(content[:size])
            assert ending_of(self._input) != "whole", f"cut at {size} of {len(content)} bytes"
        self._input.write_bytes(content)
        assert ending_of(self._input) != "cut"

    def test_a_cut_file_is_refused_unless_it_lost_nothing(self) -> None:
        if not self.notices_cuts:
            pytest.skip("The first part of such a file can be a valid file.")
        content = self.write(ROWS)
        for size in range(0, len(content), self.cut_step):
            with suppress(FormatError):
                rows = self._read(content[:size], format=self.name)
                assert rows == ROWS, f"cut at {size} of {len(content)} bytes"

    def test_damage_gives_a_clear_error_or_a_table_and_never_a_crash(self) -> None:
        content = self.write(ROWS)
        for at in range(0, len(content), len(content) // _DAMAGED_PLACES + 1):
            self._output.unlink(missing_ok=True)
            try:
                self._read(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
            except FormatError as error:
                message = str(error)
            else:
                continue
            assert message.startswith("input")
            assert not self._output.exists()
