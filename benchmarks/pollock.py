"""How often a polluted CSV is misread, beside DuckDB and pandas.

FOLDER is `polluted_files` in a copy of https://github.com/HPI-Information-Systems/Pollock.
Each reader has its defaults, and is asked for text. A file is wrong if a name or a cell that is not
null differs from the clean copy's, or if a row is lost or added, whatever the reader warns of.
"""

import argparse
import csv
import tempfile
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq

from ingest.core.errors import IngestError
from ingest.core.findings import doubts
from ingest.core.model import RESCUED
from ingest.core.options import ConvertOptions
from ingest.formats.conversion import Input, convert_files

RIGHT, PARTIAL, REFUSED, WRONG = OUTCOMES = ("Right", "Some cells null", "Refused", "Wrong")


def by_ingest(path):
    with tempfile.TemporaryDirectory() as folder:
        done = convert_files([Input(path, path.name)], Path(folder), ConvertOptions())
        table = pq.read_table(done.outputs[0].path)
    if doubts(done.findings):
        return None
    table = table.select([name for name in table.column_names if name != RESCUED])
    return [table.column_names, *(row.values() for row in table.to_pylist())]


def by_duckdb(path):
    table = duckdb.read_csv(str(path), all_varchar=True)
    return [table.columns, *table.fetchall()]


def by_pandas(path):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    return [frame.columns, *frame.to_numpy()]


def cells(rows):
    return [[(cell or "").strip() for cell in row] for row in rows]


def outcome(read, path, clean):
    try:
        rows = read(path)
    except (IngestError, duckdb.Error, pd.errors.ParserError, pd.errors.EmptyDataError):
        rows = None
    if rows is None:
        return REFUSED
    with clean.open(newline="") as file:
        found, expected = cells(rows), cells(csv.reader(file))
    if found == expected:
        return RIGHT
    if len(found) != len(expected) or found[0] != expected[0]:
        return WRONG
    pairs = (pair for rows in zip(found, expected, strict=True) for pair in zip_longest(*rows))
    return WRONG if any(cell and cell != right for cell, right in pairs) else PARTIAL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = sorted((folder / "csv").iterdir())
    print(f"| {len(files):,} files | {' | '.join(OUTCOMES)} |\n|---|--:|--:|--:|--:|")
    for name, read in {"Ingest": by_ingest, "DuckDB": by_duckdb, "pandas": by_pandas}.items():
        counts = Counter(outcome(read, path, folder / "clean" / path.name) for path in files)
        print(f"| {name} | {' | '.join(f'{counts[each]:,}' for each in OUTCOMES)} |", flush=True)


if __name__ == "__main__":
    main()
