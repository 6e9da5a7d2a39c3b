"""How often a polluted CSV is misread without a word, beside DuckDB and pandas.

FOLDER is `polluted_files` in a copy of https://github.com/HPI-Information-Systems/Pollock.
Each reader has its defaults, and is asked for text.
"""

import argparse
import csv
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq

from ingest.core.errors import IngestError
from ingest.core.options import ConvertOptions
from ingest.formats.conversion import Input, convert_files

OUTCOMES = ("Right", "Wrong, with a warning", "Refused", "Wrong and silent")


def by_ingest(path):
    with tempfile.TemporaryDirectory() as folder:
        outputs, notes = convert_files([Input(path, path.name)], Path(folder), ConvertOptions())
        table = pq.read_table(outputs[0].path)
    return [table.column_names, *(row.values() for row in table.to_pylist())], notes


def by_duckdb(path):
    table = duckdb.read_csv(str(path), all_varchar=True)
    return [table.columns, *table.fetchall()], []


def by_pandas(path):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        frame = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    return [frame.columns, *frame.to_numpy()], notes


def cells(rows):
    return [[(cell or "").strip() for cell in row] for row in rows]


def outcome(read, path, clean):
    try:
        rows, notes = read(path)
    except (IngestError, duckdb.Error, pd.errors.ParserError, pd.errors.EmptyDataError):
        return OUTCOMES[2]
    with clean.open(newline="") as file:
        if cells(rows) == cells(csv.reader(file)):
            return OUTCOMES[0]
    return OUTCOMES[1] if notes else OUTCOMES[3]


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
