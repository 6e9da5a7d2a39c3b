"""Mirror files from local origins that cut their transfers, and show the rows. Needs no network.

Run it from the checkout: python -m examples.demo
"""

import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

from tests.support.builders import make_dbc
from tests.support.origins.ftp import Fault, FtpOrigin, put
from tests.support.origins.http import HttpOrigin

FIELDS = [
    ("MUNIC_RES", "C", 6),
    ("DT_INTER", "D", 8),
    ("DIAS_PERM", "N", 3),
    ("VAL_TOT", "N", 9, 2),
]
CITIES = {"120040": "Rio Branco", "140010": "Boa Vista", "160030": "Macapá"}
STATES = {"AC": "120040", "RR": "140010", "AP": "160030"}
ROWS_PER_FILE = 2000
QUERY = """SELECT city, count(*) AS admissions, min(DT_INTER) AS first, sum(VAL_TOT) AS cost
  FROM admissions JOIN cities ON MUNIC_RES = code GROUP BY city ORDER BY city"""


def admissions(city):
    """An invented month of hospital admissions, in DATASUS's compressed format."""
    pick = random.Random(city).randint
    rows = [
        (city, date(2024, 1, pick(1, 31)), pick(1, 30), pick(5000, 900_000) / 100)
        for _ in range(ROWS_PER_FILE)
    ]
    return make_dbc(FIELDS, rows)


def stock(ftp, http):
    """Give the origins their files, and tell them to cut each one twice."""
    for state, city in STATES.items():
        file = put(ftp.folder, f"RD{state}2401.dbc", admissions(city))
        third = file.stat().st_size // 3
        ftp.script(f"/{file.name}", Fault(cut=third), Fault(cut=third, ending=None))
    lines = ["code;city", *map(";".join, CITIES.items()), ""]
    put(http.folder, "cities.csv", "\n".join(lines).encode("latin-1"))
    http.script("/cities.csv", Fault(cut=30), Fault(cut=45, framing="chunked"))


def ingest(folder, *arguments, shown=True):
    """Run the real command, with none of this shell's own settings."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("INGEST_", "CELERY_")) and not name.lower().endswith("_proxy")
    }
    env |= {"INGEST_SCRATCH_DIR": str(folder / "scratch"), "INGEST_MAX_RETRY_DELAY": "0.5"}
    if shown:
        print(f"\n$ ingest {shlex.join(arguments)}", flush=True)
    command = [sys.executable, "-m", "ingest", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, stdout=None if shown else subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def main(folder):
    with FtpOrigin(folder / "ftp") as ftp, HttpOrigin(folder / "http") as http:
        stock(ftp, http)
        print("An FTP and an HTTP origin are up on loopback. They cut each file twice.")
        dbc_run = ("run", f"{ftp.url}/RD*.dbc", "--to", "lake", "--dataset", "admissions")
        ingest(folder, *dbc_run)
        ingest(folder, "run", f"{http.url}/cities.csv", "--to", "lake", "--dataset", "cities")
        downloads = ftp.requests("RETR") + http.requests("GET")

        print("\nWhat the origins saw, and what the lake holds:")
        for file in json.loads(ingest(folder, "ls", "lake", "--json", shown=False))["files"]:
            name = file["source"].rpartition("/")[2]
            attempts = downloads.count(f"/{name}")
            print(f"  {name:14}{attempts} attempts {file['rows']:7,} rows  {file['outputs'][0]}")
        left = len(list((folder / "scratch").rglob("*")))
        print(f"  {len(ftp.requests('REST'))} FTP transfers resumed, {left} files in scratch.")

        ingest(folder, "sql", "lake", QUERY)
        print("\nA second run downloads nothing:")
        ingest(folder, *dbc_run)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ingest-demo-") as name:
        main(Path(name))
