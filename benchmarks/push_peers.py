"""The contender that benchmarks.push starts: python push_peers.py FOLDER URL FORMAT WORK

It runs in dlt's own environment, and reads the Parquet as dlt's guide to file systems does.
"""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

if __name__ == "__main__":
    folder, url, file_format, work = sys.argv[1:]
    os.environ["DLT_DATA_DIR"] = work

    import dlt
    from dlt.sources.filesystem import filesystem, read_parquet

    files = filesystem(bucket_url=folder, file_glob="**/*.parquet")
    rows = files | read_parquet(chunksize=100_000, use_pyarrow=True)
    pipeline = dlt.pipeline("peer", destination=dlt.destinations.postgres(url), dataset_name="peer")
    pipeline.run(rows.with_name("sih_rd"), loader_file_format=file_format)
