"""`ingest run` from end to end: many large files, one huge file's memory, one small file."""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.nightly import fill, measure, tabulate
from tests.support.fleet import INGEST
from tests.support.origins.ftp import FtpOrigin, put
from tests.support.origins.http import HttpOrigin
from tests.support.servers.s3 import seaweedfs

PROJECT = Path(__file__).parent.parent

# Conversion at its cheapest: imported once, one file on each core.
CONVERT = """
import multiprocessing, os, pathlib, sys
from ingest import convert

def one(path):
    return convert(path, path.with_suffix(".parquet")).outputs[0].table.rows

with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    print(sum(pool.map(one, list(pathlib.Path(sys.argv[1]).glob("*.dbc")), 1)))
"""


def rclone(ftp, s3, *arguments):
    password = measure(["rclone", "obscure", "guest"]).output.strip()
    remotes = [
        *("--ftp-host", ftp.host, "--ftp-port", ftp.port, "--ftp-user", "anonymous"),
        *("--ftp-pass", password, "--s3-provider", "SeaweedFS", "--s3-endpoint", s3.endpoint),
        *("--s3-env-auth", "--s3-no-check-bucket", "--config", os.devnull),
    ]
    return measure(["rclone", "copy", *arguments, *remotes], {**s3.env, "AWS_CA_BUNDLE": ""})


def large(folder, options):
    """The baseline moves the same bytes: originals down, then originals and Parquet up."""
    content = options.dbc.read_bytes()
    fill(folder / "origin", [f"{number}.dbc" for number in range(options.files)], [content])
    ratios = []
    with FtpOrigin(folder / "origin") as ftp:
        for _ in range(options.repeat):
            with seaweedfs() as s3:
                lake = f"s3://{s3.new_bucket()}"
                run = measure([*INGEST, "run", f"{ftp.url}/*.dbc", "--to", lake, "--json"], s3.env)
            with seaweedfs() as s3:
                down = rclone(ftp, s3, ":ftp:", folder / "copy")
                converted = measure([sys.executable, "-c", CONVERT, folder / "copy"])
                up = rclone(ftp, s3, folder / "copy", f":s3:{s3.new_bucket()}")
            shutil.rmtree(folder / "copy")
            assert sum(file["rows"] for file in run.files("published")) == int(converted.output)
            copying = down.seconds + up.seconds
            ratio = run.seconds / (converted.seconds + copying)
            ratios.append((ratio, run.seconds, converted.seconds, copying))
    ratio, ours, converting, copying = statistics.median_low(ratios)
    yield f"{options.files} files of {len(content) / 1e6:.0f} MB, FTP to S3", f"{ours:.1f} s"
    yield "… conversion plus `rclone copy`", f"{converting:.1f} s + {copying:.1f} s"
    yield "… ratio", f"{ratio:.2f}"


def huge(folder, options):
    """Random digits compress poorly, so the Parquet is large and goes up in parts too."""
    chance, path = random.Random(0), put(folder / "origin", "huge.csv", b"id,code,value\n")
    rows = 0
    with path.open("ab") as file:
        while file.tell() < 2 * 10**9:
            digits = chance.randbytes(3_000_000).hex()
            lines = (
                f"{rows + n},{n % 27},{digits[n * 60 : n * 60 + 60]}\n" for n in range(100_000)
            )
            file.write("".join(lines).encode())
            rows += 100_000
    with FtpOrigin(folder / "origin") as ftp, seaweedfs() as s3:
        command = [*INGEST, "run", f"{ftp.url}/huge.csv", "--to", f"s3://{s3.new_bucket()}"]
        start, peak = time.monotonic(), 0
        run = psutil.Popen(command, env=os.environ | s3.env, stdout=subprocess.PIPE, text=True)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, *map(_peak_memory, [run, *run.children(recursive=True)]))
            time.sleep(0.2)
        assert f"{rows:,} rows" in run.stdout.read()
    yield "One 2 GB CSV, FTP to S3", f"{time.monotonic() - start:.0f} s"
    yield "… peak memory of its largest process", f"{peak / 1e6:.0f} MB"


def _peak_memory(process):
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    return 0


def small(folder, options):
    """The contenders take turns, and each figure is a median."""
    rows = b"".join(b"%d,name %d,%d\n" % (n, n, 3 * n) for n in range(350))
    path = put(folder / "origin", "small.csv", b"id,name,cases\n" + rows)
    with HttpOrigin(path.parent) as http:
        commands = {
            "`convert`": lambda out: ["convert", path, "-o", out / "small.parquet"],
            "`run`, from a folder": lambda out: ["run", path, "--to", out],
            "`run`, over HTTP": lambda out: ["run", f"{http.url}/small.csv", "--to", out],
        }
        turns = [
            [
                measure([*INGEST, *words(Path(tempfile.mkdtemp(dir=folder)))])
                for words in commands.values()
            ]
            for _ in range(9)
        ]
    cpu = [statistics.median(run.cpu for run in runs) for runs in zip(*turns, strict=True)]
    for name, seconds in zip(commands, cpu, strict=True):
        yield (
            f"One small CSV: {name}",
            f"{seconds:.2f} s of CPU, {seconds / cpu[0]:.2f} times `convert`",
        )


def main():
    parts = {part.__name__: part for part in (small, huge, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--dbc", type=Path, default=PROJECT / ".bench/big.dbc", help="to mirror")
    parser.add_argument("--files", type=int, default=50, help="copies of it")
    parser.add_argument("--repeat", type=int, default=3, help="the median ratio is shown")
    tabulate(parts, parser.parse_args())


if __name__ == "__main__":
    main()
