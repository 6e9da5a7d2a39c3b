"""A first mirror of many small DBC files, beside `rclone copy` followed by omnisus-dbf.

The contenders take turns, and each figure is a median. CPU is that of all a contender's processes,
without the servers. The files are made up, unless --dbc names real ones to copy.
"""

import argparse
import math
import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.convert import peer_python
from benchmarks.nightly import (
    SIH,
    SIH_SOURCES,
    children_cpu,
    fill,
    made_up_dbc,
    measure,
    mirror,
    sih_names,
    tabulate,
)
from tests.support.origins.ftp import FtpOrigin
from tests.support.servers.s3 import proxy, seaweedfs

CONNECTIONS = 4
ORIGIN_DELAY = 0.1
S3_DELAY = 0.05

# The peer at its best: imported once, on every core, and called without its own staging step.
PEER = """
import multiprocessing, os, pathlib, sys
import omnisus_dbf, pyarrow, pyarrow.parquet

def convert(path):
    dbf = omnisus_dbf.decompress_dbc(path.read_bytes())
    end = int.from_bytes(dbf[8:10], "little") - 1
    if dbf[end] != 13:  # It needs the header's terminator, which DATASUS often leaves out.
        dbf = dbf[:end] + bytes([13]) + dbf[end + 1 :]
    batches = omnisus_dbf.open_reader(dbf, encoding="latin-1", batch_rows=100_000)
    table = pyarrow.Table.from_batches(list(batches))
    pyarrow.parquet.write_table(table, path.with_suffix(".parquet"))
    return table.num_rows

with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    print(sum(pool.map(convert, list(pathlib.Path(sys.argv[1]).glob("*.dbc")))))
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    commands: int


class Race:
    """One origin's files, mirrored to a folder or, with `s3`, to a bucket."""

    def __init__(self, folder, origin, s3=None):
        self.origin, self.s3, self.out = origin, s3, folder / "out"
        self.env = {"INGEST_HOST_CONNECTIONS": str(CONNECTIONS), **(s3.env if s3 else {})}
        self.password = measure(["rclone", "obscure", "guest"]).output.strip()
        self.python = peer_python("peers")

    def ingest(self):
        lake = f"s3://{self.s3.new_bucket()}" if self.s3 else self.out
        run = mirror(self.origin, SIH_SOURCES, lake, env=self.env)
        return sum(file["rows"] for file in run.files("published"))

    def peer(self):
        self._rclone(
            *(f":ftp:{SIH}", self.out, "--transfers", CONNECTIONS, "--ftp-user", "anonymous"),
            *("--ftp-host", self.origin.host, "--ftp-port", self.origin.port),
            *("--ftp-pass", self.password),
        )
        rows = int(measure([self.python, "-c", PEER, self.out]).output)
        if self.s3:  # The originals go up too, as ours do.
            self._rclone(
                *(self.out, f":s3:{self.s3.new_bucket()}", "--s3-endpoint", self.s3.endpoint),
                *("--s3-provider", "SeaweedFS", "--s3-env-auth", "--s3-no-check-bucket"),
            )
        return rows

    def results(self, title, files, rounds):
        costs, rows = {self.ingest: [], self.peer: []}, set()
        for _ in range(rounds):
            for contender, taken in costs.items():
                with self._timed(taken):
                    rows.add(contender())
        assert len(rows) == 1, f"The contenders disagree on the rows: {rows}"
        ours, theirs = (Cost(*map(median, zip(*each, strict=True))) for each in costs.values())
        yield f"{files:,} files, {title}", f"{theirs.seconds / ours.seconds:.2f} times the peer"
        for name, cost in (("Ingest", ours), ("`rclone copy`, then omnisus-dbf", theirs)):
            each = f"{cost.cpu / files * 1000:.1f} ms of CPU, {cost.commands / files:.1f} commands"
            yield f"… {name}", f"{cost.seconds:.1f} s; for each file, {each}"

    @contextmanager
    def _timed(self, costs):
        self.origin.log.clear()
        os.sync()  # Or one contender's fsync would wait for what the other left unwritten.
        start, cpu = time.monotonic(), children_cpu()
        yield
        costs.append(Cost(time.monotonic() - start, children_cpu() - cpu, len(self.origin.log)))
        shutil.rmtree(self.out, ignore_errors=True)

    def _rclone(self, *arguments):
        command = ["rclone", "copy", *arguments, "--config", os.devnull]
        measure(command, self.env | {"AWS_CA_BUNDLE": ""})


class _SlowLog(list):
    """The origin logs each command before it obeys."""

    def append(self, request):
        super().append(request)
        time.sleep(ORIGIN_DELAY)


def _origin(folder, files, options):
    contents = [path.read_bytes() for path in options.dbc] or [made_up_dbc(rows=1400)]
    fill(folder / "origin", sih_names(files), contents)
    return FtpOrigin(folder / "origin")


def loopback(folder, options):
    files = options.files or 1000
    with _origin(folder, files, options) as origin:
        yield from Race(folder, origin).results("on loopback", files, options.rounds)


def memory(folder, options):
    files = options.files or 1000
    with _origin(folder, files, options) as origin:
        run = mirror(origin, SIH_SOURCES, folder / "lake", memory=True)
    yield f"{files:,} files: peak memory, all processes together", f"{run.megabytes:.0f} MB"


def far_origin(folder, options):
    files = options.files or 200
    with _origin(folder, files, options) as origin:
        origin.log = _SlowLog()
        title = f"origin {ORIGIN_DELAY * 1000:.0f} ms away, {CONNECTIONS} connections"
        yield from Race(folder, origin).results(title, files, options.rounds)


def far_s3(folder, options):
    files = options.files or 100
    with _origin(folder, files, options) as origin, seaweedfs() as near, proxy(near) as s3:
        s3.fail(lambda: time.sleep(S3_DELAY), times=math.inf)
        title = f"S3 {S3_DELAY * 1000:.0f} ms away"
        yield from Race(folder, origin, s3).results(title, files, options.rounds)


def main():
    parts = {part.__name__: part for part in (loopback, far_origin, far_s3, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--dbc", type=Path, nargs="+", default=[], help="mirror copies of these")
    parser.add_argument("--files", type=int, help="in place of each case's own number")
    parser.add_argument("--rounds", type=int, default=5)
    tabulate(parts, parser.parse_args())


if __name__ == "__main__":
    main()
