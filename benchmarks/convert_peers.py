"""The contenders that benchmarks.convert starts: python convert_peers.py NAME INPUT [OUTPUT]

Those that are not Ingest run in the peers' environment, so each imports only what it uses.
"""

import runpy
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unzipped(source):
    """Neither polars nor DuckDB opens a ZIP."""
    if source.suffix != ".zip":
        yield source
        return
    with zipfile.ZipFile(source) as archive, tempfile.TemporaryDirectory() as folder:
        yield archive.extract(archive.namelist()[0], folder)


def polars(source, target):
    import polars

    with unzipped(source) as path:
        frame = polars.scan_csv(path, separator=";", infer_schema=False)
        frame.sink_parquet(target, compression="zstd", compression_level=1, statistics=False)


def polars_slices(source, target):
    import polars

    fields = polars.read_csv(source.with_suffix(".layout")).iter_rows()
    lines = polars.scan_csv(
        source, has_header=False, separator="\x1f", quote_char=None, schema={"line": polars.String}
    )
    frame = lines.select(
        polars.col("line").str.slice(start - 1, width).str.strip_chars(" ").alias(name)
        for name, start, width in fields
    )
    frame.sink_parquet(target, compression="zstd", compression_level=1, statistics=False)


def duckdb(source, target):
    import duckdb

    with unzipped(source) as path:
        duckdb.execute(
            "COPY (FROM read_csv($1, delim = ';', header = true, all_varchar = true)) TO $2 "
            "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)",
            [str(path), str(target)],
        )


def duckdb_json(source, target):
    """It is told the columns, which saves it a search. Nested values stay JSON, as in Ingest."""
    import duckdb

    columns = {"id": "BIGINT", "documento": "VARCHAR", "data": "VARCHAR", "idade": "BIGINT"}
    columns |= {"peso": "DOUBLE", "internado": "BOOLEAN", "nota": "VARCHAR"}
    columns |= dict.fromkeys(("municipio", "local", "doses"), "JSON")
    duckdb.execute(
        f"COPY (FROM read_json($1, columns = {columns})) TO $2 "
        "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)",
        [str(source), str(target)],
    )


def print_seconds(action):
    start = time.process_time()
    action()
    print(time.process_time() - start)


def print_warm_seconds(convert, sources):
    """The CPU time of one file, in a process that has converted each before."""
    with tempfile.TemporaryDirectory() as folder:
        for rounds in (1, 20):
            start = time.process_time()
            for source in sources * rounds:
                convert(source, Path(folder)).unlink()
    print((time.process_time() - start) / (rounds * len(sources)))


def small_ingest(*sources):
    """As a worker converts."""
    from ingest.core.options import ConvertOptions
    from ingest.formats.conversion import Input, convert_files

    def convert(source, folder):
        return convert_files([Input(source, source.name)], folder, ConvertOptions()).outputs[0].path

    print_warm_seconds(convert, sources)


def small_omnisus(script, *sources):
    direct = runpy.run_path(str(script))["direct"]

    def convert(source, folder):
        direct(source, folder / "out.parquet")
        return folder / "out.parquet"

    print_warm_seconds(convert, sources)


def explode_ingest(source):
    from ingest.formats.blobs import Blob, drain
    from ingest.formats.readers.dbf import DbfRecords

    print_seconds(lambda: drain(iter(DbfRecords(Blob.at(source, source.name)))))


def explode_omnisus(source):
    from omnisus_dbf import decompress_dbc

    print_seconds(lambda: decompress_dbc(source.read_bytes()))


def explode_pyreaddbc(source):
    from pyreaddbc import dbc2dbf

    with tempfile.TemporaryDirectory() as folder:
        print_seconds(lambda: dbc2dbf(str(source), f"{folder}/out.dbf"))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*map(Path, sys.argv[2:]))
