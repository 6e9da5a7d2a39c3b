"""Conversion beside its peers: python -m benchmarks.convert [PART...]

Contenders take turns, as whole processes, and CPU is the median of user plus system time.
The peers need Python 3.12 or later (PEER_PYTHON names one) and are installed under .bench/.
The reference input is real records, which are not ours to publish: without them, only the parts
`fixed`, `json` and `memory` are measured. BASELINE_PYTHON names the Python of another Ingest.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parent.parent
BENCH = PROJECT / ".bench"
SHARED = Path(os.environ.get("BENCH_SHARED", PROJECT.parent / "shared"))
BASELINE = os.environ.get("BASELINE_PYTHON")
DRIVERS = PROJECT / "benchmarks" / "convert_peers.py"
ENVIRONMENTS = {
    "peers": "omnisus-dbf==0.2.1 pyreaddbc==2.0.4 polars==2.2.0 duckdb==2.0.1 "
    "pyarrow dclimplode numpy",
    "pysus": "pysus==2.11.7",
}
COUNT_ROWS = """import sys, pyarrow.parquet as pq
print({pq.read_metadata(path).num_rows for path in sys.argv[1:]})"""
SAME_TABLES = """import sys, pyarrow.parquet as pq
first, *others = map(pq.read_table, sys.argv[1:])
print(all(first.equals(other.cast(first.schema)) for other in others))"""
# Every contender gets compiled modules, as it would once installed.
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENV["PYTHONPYCACHEPREFIX"] = str(BENCH / "pycache")


class Run(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    printed: str


def run(*command):
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=ENV, cwd=PROJECT, stdout=subprocess.PIPE, text=True
    ) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak / 1e6, printed)


def newer_python():
    """Version managers keep their Pythons side by side."""
    names = [os.environ.get("PEER_PYTHON"), sys.executable, "python3.12", "python3.13"]
    siblings = sorted(Path(sys.base_prefix).parent.glob("*3.1[23]*/bin/python3"))
    check = ["-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
    for python in [*filter(None, map(shutil.which, filter(None, names))), *siblings]:
        if not subprocess.run([python, *check], capture_output=True, check=False).returncode:
            return python
    sys.exit("The peers need Python 3.12 or later. Set PEER_PYTHON to one.")


def peer_python(name):
    folder = BENCH / name
    python, done = folder / "bin" / "python", folder / "installed.txt"
    if not done.exists() or done.read_text() != ENVIRONMENTS[name]:
        run(newer_python(), "-m", "venv", folder)
        run(python, "-m", "pip", "install", "--quiet", *ENVIRONMENTS[name].split())
        done.write_text(ENVIRONMENTS[name])
    return python


def reference(kind):
    if not (BENCH / "big.zip").exists():
        maker, seed = SHARED / "bench/make_big.py", SHARED / "samples/dbc/DOINF21.dbc"
        run(peer_python("peers"), maker, seed, BENCH / "big", "--formats", "dbc,csv,zip")
    return BENCH / f"big.{kind}"


def ingest(source, target, python=sys.executable):
    layout = ["--layout", source.with_suffix(".layout")] * (source.suffix == ".txt")
    # With -P, a baseline imports its own package and not the one in this folder.
    return python, "-P", "-m", "ingest", "convert", source, "-o", target, *layout


def take_turns(commands, rounds):
    """The first round fills the caches, and counts only if it is the only one."""
    runs = [[run(*command) for command in commands] for _ in range(rounds + (rounds > 1))]
    return list(zip(*runs[-rounds:], strict=True))


def compare(source, peers, folder, rounds):
    """`peers` maps a name to a function that makes its command from an input and an output."""
    contenders = {"Ingest": ingest, **peers}
    if BASELINE and source.suffix != ".txt":
        contenders["Baseline"] = partial(ingest, python=BASELINE)
    targets = [folder / f"{at}.parquet" for at in range(len(contenders))]
    commands = [make(source, to) for make, to in zip(contenders.values(), targets, strict=True)]
    results = take_turns(commands, rounds)
    if "," in (rows := run(sys.executable, "-c", COUNT_ROWS, *targets).printed):
        sys.exit(f"The contenders wrote different numbers of rows: {rows}")
    print(f"\n| {source.name} | CPU | Times Ingest's | Wall | Peak memory | Output |")
    print("|---|--:|--:|--:|--:|--:|")
    ours = statistics.median(one.cpu for one in results[0])
    for name, target, runs in zip(contenders, targets, results, strict=True):
        cpu, peak = statistics.median(one.cpu for one in runs), max(one.megabytes for one in runs)
        wall, size = statistics.median(one.wall for one in runs), target.stat().st_size / 1e6
        times = f"{cpu:.2f} s | {cpu / ours:.1f} | {wall:.2f} s"
        print(f"| {name} | {times} | {peak:.0f} MB | {size:.1f} MB |")
    return targets


def compare_printed(title, commands, rounds):
    """For contenders that time themselves, and print their seconds of CPU."""
    seconds = [
        statistics.median(float(one.printed.split()[-1]) for one in runs)
        for runs in take_turns(commands.values(), rounds)
    ]
    print(f"\n| {title} | CPU | Times Ingest's |\n|---|--:|--:|")
    for name, cpu in zip(commands, seconds, strict=True):
        print(f"| {name} | {cpu * 1000:.1f} ms | {cpu / seconds[0]:.1f} |")


def small(_folder, rounds):
    files = [SHARED / f"samples/dbc/{name}.dbc" for name in ("PAAP0607", "LTSP2307", "DORR2009")]
    script = SHARED / "bench/peer_omnisus.py"
    commands = {
        "Ingest": (sys.executable, DRIVERS, "small-ingest", *files),
        "omnisus-dbf": (peer_python("peers"), DRIVERS, "small-omnisus", script, *files),
    }
    compare_printed("One small DBC in a warm process", commands, rounds)


def dbc(folder, rounds):
    script = peer_python("peers"), SHARED / "bench/peer_omnisus.py"
    peers = {"omnisus-dbf": lambda *files: (*script, *files, "--direct")}
    compare(reference("dbc"), peers, folder, rounds)


def pysus(folder, _rounds):
    script = peer_python("pysus"), SHARED / "bench/peer_pysus.py"
    compare(reference("dbc"), {"PySUS": lambda *files: (*script, *files)}, folder, 1)


def explode(_folder, rounds):
    peers = peer_python("peers")
    pythons = {"Ingest": sys.executable, "omnisus": peers, "pyreaddbc": peers}
    commands = {
        name: (python, DRIVERS, f"explode-{name.lower()}", reference("dbc"))
        for name, python in pythons.items()
    }
    compare_printed("Decompression alone", commands, rounds)


def csv(folder, rounds):
    python = peer_python("peers")
    peers = {
        "polars": lambda *files: (python, DRIVERS, "polars", *files),
        "DuckDB": lambda *files: (python, DRIVERS, "duckdb", *files),
    }
    for kind in ("csv", "zip"):
        compare(reference(kind), peers, folder, rounds)


def fixed(folder, rounds):
    source, python = folder / "fixed-width.txt", peer_python("peers")
    run(sys.executable, "-m", "benchmarks.convert_inputs", source, "300")
    peers = {"polars": lambda *files: (python, DRIVERS, "polars-slices", *files)}
    compare(source, peers, folder, rounds)


def json(folder, rounds):
    python = peer_python("peers")
    peers = {"DuckDB": lambda *files: (python, DRIVERS, "duckdb-json", *files)}
    for source in (folder / "nested.json", folder / "nested.jsonl"):
        run(sys.executable, "-m", "benchmarks.convert_inputs", source, "200")
        targets = compare(source, peers, folder, rounds)
        if "True" not in run(sys.executable, "-c", SAME_TABLES, *targets).printed:
            sys.exit("The contenders made different tables.")
        source.unlink()


def keep(folder, rounds):
    """The residents of one municipality, beside the whole file."""
    rule = "--keep-rows", "CODMUNRES = '355030'"
    commands = [ingest(reference("dbc"), folder / "out.parquet") + more for more in ((), rule)]
    print("\n| big.dbc | CPU | Wall | Peak memory |\n|---|--:|--:|--:|")
    for name, runs in zip(("All rows", rule[1]), take_turns(commands, rounds), strict=True):
        cpu, wall = (statistics.median(one[at] for one in runs) for at in (0, 1))
        print(f"| {name} | {cpu:.2f} s | {wall:.2f} s | {max(r.megabytes for r in runs):.0f} MB |")


def memory(folder, _rounds):
    print("\n| Peak memory | 150 MB of input | 1.5 GB of input |\n|---|--:|--:|")
    for kind in ("dbc", "csv", "json"):
        source, peaks = folder / f"input.{kind}", []
        for megabytes in ("150", "1500"):
            run(sys.executable, "-m", "benchmarks.convert_inputs", source, megabytes)
            peaks.append(run(*ingest(source, folder / "out.parquet")).megabytes)
            source.unlink()
        print(f"| {kind.upper()} | {peaks[0]:.0f} MB | {peaks[1]:.0f} MB |")


def main():
    known = small, dbc, keep, pysus, explode, csv, fixed, json, memory
    parts = {part.__name__: part for part in known}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    BENCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BENCH) as folder:
        for name in arguments.parts or parts:
            if name in ("fixed", "json", "memory") or (SHARED / "bench").is_dir():
                parts[name](Path(folder), arguments.rounds)
            else:
                print(f"Skipped {name}: the reference input is not on this machine.")


if __name__ == "__main__":
    main()
