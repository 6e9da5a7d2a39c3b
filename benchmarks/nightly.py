"""A nightly mirror of DATASUS on loopback: planning it all, and a quiet night."""

import argparse
import gzip
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import psutil

from ingest.sources.datasus.catalogue import ROOT, STATES, groups
from ingest.sources.datasus.names import names_in
from tests.support.builders import make_dbc
from tests.support.fleet import INGEST
from tests.support.origins.ftp import Fault, FtpOrigin, put
from tests.support.servers.s3 import proxy, seaweedfs

SIH = f"{ROOT}/SIHSUS/200801_/Dados"
SIH_SOURCES = ["datasus:sih/rd?year=2008-", "datasus:sih/sp?year=2008-"]
FIELDS = [(f"C{n}", "C", 8) for n in range(15)] + [(f"N{n}", "N", 6) for n in range(5)]


class Run(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: str

    def files(self, state):
        return [file for file in json.loads(self.output)["files"] if file["state"] == state]


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command, env=None, memory=False):
    """`memory` samples the proportional set size of the command and all its children."""
    peak = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start, cpu = time.monotonic(), children_cpu()
        process = subprocess.Popen(
            [*map(str, command)], env=os.environ | (env or {}), stdout=output, stderr=log
        )
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.1)
        status = process.wait()
        seconds = time.monotonic() - start
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{command[0]} exited with {status}:\n{log.read()[-3000:]}")
        return Run(seconds, children_cpu() - cpu, peak / 1e6, output.read())


def mirror(origin, sources, lake, *flags, env=None, memory=False):
    env = {"INGEST_DATASUS_URL": origin.url, **(env or {})}
    return measure([*INGEST, "run", *sources, "--to", lake, "--json", *flags], env, memory)


def sih_names(count):
    periods = product(range(26, 7, -1), range(1, 13), STATES, ("RD", "SP"))
    names = [f"{SIH[1:]}/{g}{state}{year:02}{month:02}.dbc" for year, month, state, g in periods]
    if count > len(names):
        sys.exit(f"At most {len(names):,} files fit the names of SIH.")
    return names[:count]


def made_up_dbc(rows):
    chance = random.Random(0)
    records = [
        [f"{chance.randrange(2**n):08}" for n in range(15)]
        + [chance.randrange(10**n) for n in range(1, 6)]
        for _ in range(rows)
    ]
    return make_dbc(FIELDS, records)


def fill(folder, names, contents):
    """Bytes after a DBC's stream are ignored, and give each file a hash of its own."""
    for number, (name, content) in enumerate(zip(names, cycle(contents))):
        put(folder, name, content + b"%d" % number)


def made_up_listing():
    for group in groups().values():
        places = ["BR"] if group.national else STATES
        months = [f"{month:02}" for month in range(1, 13)] if group.monthly else [""]
        for year, month, place in product(range(12, 27), months, places):
            path = f"{ROOT}/{group.folders[0].path}/{group.code}{place}{year}{month}.dbc"
            yield path, "1000000", "2026-04-01T12:00"


def recorded_listing(path):
    with gzip.open(path, "rt") as file:
        yield from (line.rstrip("\n").split("\t") for line in islice(file, 1, None))


def plan(folder, options):
    listings = defaultdict(list)
    for path, size, when in (
        recorded_listing(options.listing) if options.listing else made_up_listing()
    ):
        parent, _, name = path.rpartition("/")
        line = f"{datetime.fromisoformat(when):%m-%d-%y  %I:%M%p}{size:>21} {name}\r\n"
        listings[parent.lower()].append((name, line))
    with FtpOrigin(folder / "origin") as origin:
        sources = []
        for group in groups().values():
            for path in (f"{ROOT}/{each.path}" for each in group.folders):
                (origin.folder / path[1:]).mkdir(parents=True, exist_ok=True)
                lines = "".join(line for _, line in listings[path.lower()])
                origin.always(path, Fault(body=lines.encode()))
            if has_files(group, listings):
                sources.append(f"datasus:{group.name}")
        run = mirror(origin, sources, folder / "lake", "--dry-run", memory=True)
    listed = sum(map(len, listings.values()))
    return [
        (f"Plan {listed:,} listed files, in {len(sources)} groups", f"{run.seconds:.1f} s"),
        ("… files planned", f"{len(run.files('planned')):,}"),
        ("… peak memory, all processes together", f"{run.megabytes:.0f} MB"),
    ]


def has_files(group, listings):
    for folder in group.folders:
        for name, _ in listings[f"{ROOT}/{folder.path}".lower()]:
            if getattr(names_in(folder.path).read(name), "group", None) is group:
                return True
    return False


def quiet(folder, options):
    fill(folder / "origin", sih_names(options.units), [made_up_dbc(rows=1)])
    results = []
    with FtpOrigin(folder / "origin") as origin, seaweedfs() as s3, proxy(s3) as counter:
        lake = f"s3://{s3.new_bucket()}"
        first = mirror(origin, SIH_SOURCES, lake, env=s3.env)
        assert len(first.files("published")) == options.units
        results.append((f"Publish {options.units:,} one-row units to S3", f"{first.seconds:.1f} s"))
        for night in ("First", "Second"):
            origin.log.clear()
            counter.requests.clear()
            run = mirror(origin, SIH_SOURCES, lake, env=counter.env)
            assert len(run.files("unchanged")) == options.units
            cost = f"{len(origin.requests('RETR'))} downloads, {len(counter.requests)} S3 requests"
            results.append((f"{night} quiet night", f"{run.seconds:.1f} s, {cost}"))
    return results


def tabulate(parts, options):
    """Run each chosen part in a folder of its own, and print its rows."""
    print("| Case | Result |\n|---|---|")
    for name in options.only or parts:
        with tempfile.TemporaryDirectory(prefix="ingest-benchmark-") as folder:
            os.environ["INGEST_SCRATCH_DIR"] = f"{folder}/scratch"
            for case, result in parts[name](Path(folder), options):
                print(f"| {case} | {result} |", flush=True)


def main():
    parts = {part.__name__: part for part in (plan, quiet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--listing", type=Path, help="a .tsv.gz of path, bytes and time to plan")
    parser.add_argument("--units", type=int, default=10_000, help="size of the quiet night")
    tabulate(parts, parser.parse_args())


if __name__ == "__main__":
    main()
