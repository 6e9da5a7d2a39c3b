"""Counting a text's rows, for downloads that have no better proof of their end.

It runs before conversion, and only asks how many rows there are and whether the last one is short.
"""

import io
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.formats.blobs import Blob
from ingest.formats.completeness import uncompressed
from ingest.formats.encoding import wide_encoding
from ingest.formats.errors import NoTableError, UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES
from ingest.formats.text.csv import DelimitedReader
from ingest.formats.text.csv_head import OpenQuoteError

_NOT_SEPARATED_TEXT = re.compile(r"\A(\ufeff|\xef\xbb\xbf)?\s*[{\[<]|\A[^\n]*[\0-\x08]")
_UTF8_BOM = "\xef\xbb\xbf"
_HEAD_BYTES = 512


class RowScan(NamedTuple):
    """`rows` counts what is below the header and is not blank, as portals do."""

    rows: int
    ends_short: bool


def scan_rows(path: Path, options: ConvertOptions) -> RowScan | None:
    """None unless the file is a text, plain or compressed, that can be read as a table."""
    try:
        with uncompressed(path) as (file, _):
            head = file.head(_HEAD_BYTES)
            encoding = wide_encoding(head) or "latin-1"
            if options.layout:
                return _scan_fixed_width(file, encoding)
            if _NOT_SEPARATED_TEXT.search(head.decode(encoding, "replace")):
                return None
            return _scan_separated(file, options)
    except OpenQuoteError:
        return RowScan(0, ends_short=True)
    except (NoTableError, UnreadableError):
        return None


def _scan_separated(file: Blob, options: ConvertOptions) -> RowScan:
    reader = DelimitedReader(file, replace(options, format="csv", drop_columns=()))
    rows = sum(batch.rows for batch in reader.batches()) + reader.notes_left_out
    is_cut = any(finding.code == "cut-row" for finding in reader.findings)
    # A header with no line end may be only the start of one.
    is_unended = not rows and not file.tail(8).rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    return RowScan(rows, is_cut or is_unended)


def _scan_fixed_width(file: Blob, encoding: str) -> RowScan:
    lengths, last = Counter[int](), ""
    with io.TextIOWrapper(file.open(), encoding, errors="replace") as text:
        # DOS programs add an end mark.
        while line := text.readline(MAX_ROW_BYTES).rstrip("\x1a").removeprefix(_UTF8_BOM):
            lengths[len(last := line)] += 1
    if not lengths or last.endswith("\n"):
        return RowScan(lengths.total(), ends_short=False)
    others = lengths - Counter([len(last)])
    # Lines whose blanks were trimmed differ anyway.
    ends_short = not others or (len(others) == 1 and len(last) + 1 < min(others))
    return RowScan(lengths.total(), ends_short)
