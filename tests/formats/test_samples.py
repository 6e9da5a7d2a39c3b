"""Real files, against their index and against independent readers. No row is ever printed."""

import csv
from datetime import date
from decimal import Decimal

import dbfread
import pytest

from ingest.core.errors import FormatError
from ingest.formats.blobs import Blob
from ingest.formats.readers.dbf import DbfRecords


def index(samples, *folders):
    with (samples / "INDEX.tsv").open(newline="", encoding="utf-8") as file:
        entries = [row for row in csv.DictReader(file, delimiter="\t") if row["rows"]]
    chosen = [entry for entry in entries if entry["file"].partition("/")[0] in folders]
    assert chosen
    return chosen


def test_every_table_has_its_row_count(samples, convert):
    for entry in index(samples, "csv", "xlsx", "zip"):
        no_header = "no header row" in entry["what_is_special"]
        result = convert((samples / entry["file"]).read_bytes(), no_header=no_header)
        # The index counts this file's first row as a header. Its twin in DBF has it as a row.
        uncounted = entry["file"] == "csv/tb_municip.csv"
        assert result.facts.rows == int(entry["rows"]) + uncounted, entry["file"]
        assert not result.doubts, entry["file"]


def test_a_dialect_is_read_or_refused_by_name(samples, convert):
    for entry in index(samples, "dbf_dialects"):
        content = (samples / entry["file"]).read_bytes()
        if content[0] in b"\x31\x8b\x8c" or entry["file"].endswith("DBC"):
            with pytest.raises(FormatError, match=r"(dBase|FoxPro).* not supported"):
                convert(content)
        else:
            assert convert(content).facts.rows == int(entry["rows"]), entry["file"]


def expected_value(field, raw, encoding):
    if field.type == "C":
        try:
            return raw.rstrip(b"\0 ").decode(encoding) or None
        except UnicodeDecodeError:
            return raw.rstrip(b"\0 ").decode("latin-1")
    text = raw.strip(b"\0 *").decode()
    if not text or field.type == "L":
        return text == "T" if text else None
    if field.type == "D":
        return date.fromisoformat(text)
    return float(text) if field.type == "F" else Decimal(text)


def test_every_dbf_and_dbc_equals_dbfread_cell_for_cell(samples, convert, tmp_path):
    for entry in index(samples, "dbc", "dbf", "derived"):
        path = samples / entry["file"]
        # The CRC that the publisher stored vouches for these bytes.
        records = DbfRecords(Blob.at(path, path.name))
        header = bytearray(records.header.bytes)
        header[32 + 32 * len(records.header.fields)] = 0x0D
        (tmp_path / "plain.dbf").write_bytes(header + b"".join(map(bytes, records)))
        peer = dbfread.DBF(
            tmp_path / "plain.dbf", raw=True, recfactory=lambda pairs: [v for _, v in pairs]
        )
        table = convert(path.read_bytes()).table
        assert len(table) == int(entry["rows"]), path.name
        for field, cells in zip(peer.fields, zip(*peer, strict=True), strict=False):
            values = {
                raw: expected_value(field, raw, entry["encoding"].split()[0]) for raw in set(cells)
            }
            same = table[field.name.strip()].to_pylist() == [values[raw] for raw in cells]
            assert same, (path.name, field.name)
