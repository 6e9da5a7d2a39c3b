"""Ten million admissions: queries on decoded columns, beside the same on the bare codes."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pyarrow as pa

from benchmarks.query import publish
from tests.decoding.kits import SEXES, DecodedLake, cnv, definition
from tests.lake.writer import unit

BENCH = Path(__file__).parent.parent / ".bench" / "decoding"
FILES = 40
PLACES = [str(110_000 + 7 * number) for number in range(5570)]
GROUP_BY = 'SELECT {}, count(*) FROM "sih/rd" GROUP BY ALL'
SUM = 'SELECT SEXO, sum(DIAS_PERM), count(DISTINCT MUNIC_RES) FROM "sih/rd" GROUP BY ALL'
ONE_MONTH = 'SELECT {}, count(*) FROM "sih/rd" WHERE year = 2022 AND month = 1 GROUP BY ALL'
# The name, the plain query and the decoded one.
CASES = [
    ("Group by sex, 3 labels", GROUP_BY.format("SEXO"), GROUP_BY.format("SEXO_label")),
    (
        "Group by place, 5,570 labels",
        GROUP_BY.format("MUNIC_RES"),
        GROUP_BY.format("MUNIC_RES_label"),
    ),
    ("No decoded column", SUM, SUM),
    ("One month of 40, by sex", ONE_MONTH.format("SEXO"), ONE_MONTH.format("SEXO_label")),
]

# A process for each query, so that its memory is its own. Start-up is left out of the time.
QUERY = """
import json, resource, sys, time, ingest
lake, query, decoded = sys.argv[1], sys.argv[2], sys.argv[3] == "True"
def run():
    start, used = time.perf_counter(), time.process_time()
    rows = ingest.Lake(lake).sql(query, decoded=decoded).fetchall()
    return time.perf_counter() - start, time.process_time() - used, sorted(row[1:] for row in rows)
runs = [run() for _ in range(3)][1:]
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak /= 1e6 if sys.platform == "darwin" else 1e3
print(json.dumps([min(r[0] for r in runs), min(r[1] for r in runs), peak, runs[0][2]]))
"""


def fill(folder, rows):
    site, chance, size = DecodedLake(folder), random.Random(1), rows // FILES
    others = {f"CODE_{number:02}": f"T{number}.CNV" for number in range(45)}
    places = cnv("5570 6", *((f"{code} Município de número {code}", code) for code in PLACES))
    lines = [f"X{column}, {column}, 1, {table}" for column, table in others.items()]
    site.kit(
        "sih",
        {"RD2008.DEF": definition(*lines), "SEXO.CNV": SEXES, "MUNICBR.CNV": places}
        | dict.fromkeys(others.values(), SEXES),
    )
    sexes = pa.array(chance.choices("013", k=size))
    columns = {
        "SEXO": sexes,
        "MUNIC_RES": pa.array(chance.choices(PLACES, k=size)),
        "DIAS_PERM": pa.array(chance.choices(range(30), k=size)),
    } | dict.fromkeys(others, pa.repeat("1", size))
    for number in range(FILES):
        year, month = 2022 + number // 12, number % 12 + 1
        name, partitions = f"RDRR{year}{month:02}", {"year": str(year), "month": str(month)}
        one = unit(name, id=f"datasus:sih/rd/RR/{year}-{month:02}", partitions=partitions)
        publish(site.lake_writer, one, pa.table(columns))
    site.lake_writer.refresh("sih/rd")


def measure(lake, query, decoded):
    command = [sys.executable, "-W", "ignore", "-c", QUERY, str(lake), query, str(decoded)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    folder = BENCH / str(arguments.rows)
    if not (folder / "lake" / "_ingest" / "index").is_dir():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder, arguments.rows)
    print("| Query | Plain | Decoded | Ratio | CPU ratio | Memory |\n" + "|---" * 6 + "|")
    for name, *queries in CASES:
        runs = [
            [measure(folder / "lake", query, bool(on)) for on, query in enumerate(queries)]
            for _ in range(arguments.runs)
        ]
        assert all(plain[3] == decoded[3] for plain, decoded in runs), "the counts differ"
        plain, decoded = (
            [statistics.median(run[on][figure] for run in runs) for figure in range(3)]
            for on in (0, 1)
        )
        print(
            f"| {name} | {plain[0]:.2f} s | {decoded[0]:.2f} s | {decoded[0] / plain[0]:.2f} "
            f"| {decoded[1] / plain[1]:.2f} | {decoded[2]:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
