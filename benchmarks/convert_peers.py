"""The contenders that benchmarks.convert starts: python convert_peers.py NAME INPUT [OUTPUT]

All but `explode-ingest` run in the peers' environment, so each imports only what it uses.
"""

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


def duckdb(source, target):
    import duckdb

    with unzipped(source) as path:
        duckdb.execute(
            "COPY (FROM read_csv($1, delim = ';', header = true, all_varchar = true)) TO $2 "
            "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)",
            [str(path), str(target)],
        )


def print_seconds(action):
    start = time.process_time()
    action()
    print(time.process_time() - start)


def explode_ingest(source):
    from ingest.formats.blobs import Blob, drain
    from ingest.formats.readers.dbf import Records

    print_seconds(lambda: drain(iter(Records(Blob.at(source, source.name)))))


def explode_omnisus(source):
    from omnisus_dbf import decompress_dbc

    print_seconds(lambda: decompress_dbc(source.read_bytes()))


def explode_pyreaddbc(source):
    from pyreaddbc import dbc2dbf

    with tempfile.TemporaryDirectory() as folder:
        print_seconds(lambda: dbc2dbf(str(source), f"{folder}/out.dbf"))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*map(Path, sys.argv[2:]))
