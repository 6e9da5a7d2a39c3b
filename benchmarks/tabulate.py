"""Ten million deaths: `Lake.tabulate` beside the same SQL written by hand."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.query import publish
from ingest.analysis.intervals import WHO_STANDARD
from ingest.formats.datasus.references import STATE_BY_CODE
from tests.decoding.kits import DecodedLake, cnv, compiled, dbf
from tests.lake.writer import unit

BENCH = Path(__file__).parent.parent / ".bench" / "tabulate"
YEARS, PLACES_IN_A_STATE = range(2016, 2023), 206
AGE = "CASE WHEN age_years > 80 THEN 80 ELSE age_years END // 5"
DEATHS = "FROM \"sim/do\" WHERE TIPOBITO <> '1'"
# The name, the options, and the SQL. Both give `count`, or else `standardised`.
CASES = [
    (
        "By year and race",
        {"by": "year,RACACOR"},
        f"SELECT count(*), year, RACACOR {DEATHS} GROUP BY ALL",
    ),
    (
        "By age group and sex",
        {"by": "age_group", "across": "sex"},
        f"SELECT count(*), {AGE}, sex {DEATHS} GROUP BY ALL",
    ),
    (
        "By municipality and year",
        {"by": "municipality,year"},
        f"SELECT count(*), municipality, municipality_name, year {DEATHS} GROUP BY ALL",
    ),
    (
        "Standardised rate of one chapter, by municipality",
        {"by": "municipality", "where": "icd_chapter = 'IX'", "rate": 100_000, "standard": "who"},
        f"""WITH died AS (SELECT municipality, {AGE} AS age, count(*) AS deaths
            {DEATHS} AND icd_chapter = 'IX' GROUP BY ALL),
        people AS (SELECT municipality, {AGE} AS age, sum(population) AS population
            FROM "ref/population" GROUP BY ALL)
        SELECT 1e5 * sum(coalesce(deaths, 0) / population * {list(WHO_STANDARD)}[age + 1])
            / {sum(WHO_STANDARD)}, municipality, name, sum(deaths), sum(population)
        FROM people LEFT JOIN died USING (municipality, age)
            JOIN "ref/municipalities" USING (municipality) GROUP BY ALL""",
    ),
]

# A process for each question, so that its memory is its own. The first run loads the libraries.
ASK = """
import json, resource, sys, time, ingest
lake, asked = ingest.Lake(sys.argv[1]), json.loads(sys.argv[2])
def run():
    start, used = time.perf_counter(), time.process_time()
    if isinstance(asked, str):
        values = lake.sql(asked, decoded=True).to_arrow_table()[0]
    else:
        result = lake.tabulate("sim/do", **asked)
        values = result.table[result.measure]
    return time.perf_counter() - start, time.process_time() - used, sum(values.to_pylist())
run()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([*run(), peak / (1e6 if sys.platform == "darwin" else 1e3)]))
"""


def fill(folder, rows):
    site, chance = DecodedLake(folder), np.random.default_rng(1)
    places = {
        code: [f"{code}{n + 1:04}" for n in range(PLACES_IN_A_STATE)] for code in STATE_BY_CODE
    }
    everywhere = [place for some in places.values() for place in some]
    fields = {"MUNCOD": 6, "MUNCODDV": 7, "MUNNOME": 20, "SITUACAO": 6, "MUNSINON": 6}
    territory = dbf(fields, *((one, f"{one}0", f"Town {one}", "ATIVO", "") for one in everywhere))
    causes = [f"{letter}{number:03}" for letter in "CIJX" for number in range(400)]
    icd10 = dbf({"CID10": 4, "DESCR": 12}, *((code, f"Cause {code}") for code in causes))
    for name, content in (("municipalities", territory), ("icd10", icd10)):
        table = compiled(folder, content, f"datasus-{name}")[0][None]
        site.publish(unit(name, f"ref/{name}", id=f"datasus:ref/{name}"), table)
    site.kit("sim", {"RACACOR.CNV": cnv("5 1", *((f"Race {code}", code) for code in "12345"))})
    size = -(-rows // (len(YEARS) * len(places)))
    values = {
        "IDADE": [str(400 + age) for age in range(100)],
        "CAUSABAS": causes,
        "SEXO": ["1", "2"],
        "RACACOR": list("12345"),
        "TIPOBITO": ["2"],
    }
    place, sex, age = np.indices((len(everywhere), 2, 81)).reshape(3, -1)
    for year in YEARS:
        for code, state in STATE_BY_CODE.items():
            columns = (values | {"CODMUNRES": places[code]}).items()
            table = pa.table(
                {n: pa.array(v).take(chance.integers(len(v), size=size)) for n, v in columns}
            )
            named = {
                "id": f"datasus:sim/do/{state}/{year}",
                "partitions": {"state": state, "year": str(year)},
            }
            publish(site.lake_writer, unit(f"DO{state}{year}", "sim/do", **named), table)
        people = {
            "municipality": pa.array(everywhere).take(place),
            "sex": pa.array(["M", "F"]).take(sex),
            "age_years": age,
            "last_age_years": pa.array(age, mask=age == 80),
            "population": chance.integers(50, 400, size=len(age)),
            "series": pa.repeat("POPSVS", len(age)),
        }
        one = unit(f"POP{year}", "ref/population", partitions={"year": str(year)})
        publish(site.lake_writer, one, pa.table(people))
    for dataset in ("ref/population", "sim/do"):
        site.lake_writer.refresh(dataset)
    (folder / "filled").touch()


def measure(lake, asked):
    command = [sys.executable, "-W", "ignore", "-c", ASK, str(lake), json.dumps(asked)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    folder = BENCH / str(arguments.rows)
    if not (folder / "filled").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        # In another process, or each child would inherit this one's peak of memory.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(fill, folder, arguments.rows).result()
    print("| Table | By hand | `tabulate` | Ratio | CPU ratio | Memory |\n" + "|---" * 6 + "|")
    for name, options, query in CASES:
        runs = [
            [measure(folder / "lake", one) for one in (query, options)]
            for _ in range(arguments.runs)
        ]
        hand, ours = (
            [statistics.median(v) for v in zip(*side, strict=True)]
            for side in zip(*runs, strict=True)
        )
        assert np.isclose(hand[2], ours[2]), f"{name}: the results differ"
        ratios = f"{ours[0] / hand[0]:.2f} | {ours[1] / hand[1]:.2f}"
        print(
            f"| {name} | {hand[0]:.2f} s | {ours[0]:.2f} s | {ratios} | {ours[3]:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
