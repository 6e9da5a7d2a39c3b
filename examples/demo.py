"""Mirror files from a local origin that misbehaves, and show the rows. Needs no network.

Run it from the checkout: make demo
"""

import os
import random
import shlex
import subprocess
import sys
import tempfile
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CITIES = {"AC": "Rio Branco", "RR": "Boa Vista", "AP": "Macapá"}
QUERY = """SELECT city, count(*) AS admissions, min(day) AS first, sum(nights) AS nights
  FROM admissions GROUP BY city ORDER BY city"""


def admissions(city: str) -> bytes:
    """An invented month of hospital admissions, saved as a Brazilian spreadsheet saves it."""
    pick = random.Random(city).randint
    rows = [f"{city};2024-01-{pick(1, 31):02};{pick(1, 30)}" for _ in range(2000)]
    return "\r\n".join(["city;day;nights", *rows, ""]).encode("latin-1")


FILES = {f"/{state}.csv": admissions(city) for state, city in CITIES.items()}
downloads: Counter[str] = Counter()


class Origin(BaseHTTPRequestHandler):
    """Hangs up in the middle of each file's first two downloads."""

    def do_HEAD(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[self.path])))
        self.send_header("ETag", f'"{zlib.crc32(FILES[self.path])}"')
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        downloads[self.path] += 1
        content = FILES[self.path]
        self.wfile.write(content if downloads[self.path] > 2 else content[: len(content) // 2])

    def log_message(self, *_: object) -> None:
        pass


def ingest(folder: Path, *arguments: str, status: int = 0) -> None:
    """Run the real command, with none of this shell's own settings."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("INGEST_", "CELERY_")) and not name.lower().endswith("_proxy")
    }
    env |= {"INGEST_SCRATCH_DIR": str(folder / "scratch"), "INGEST_MAX_RETRY_DELAY": "0.5"}
    print(f"$ ingest {shlex.join(arguments)}", flush=True)
    done = subprocess.run([sys.executable, "-m", "ingest", *arguments], cwd=folder, env=env)
    if done.returncode != status:
        sys.exit(f"The command exited with {done.returncode}, and {status} was expected.")


def main(folder: Path, address: str) -> None:
    run = ("run", *(address + path for path in FILES), "--to", "lake", "--dataset", "admissions")
    run += ("--types", "infer")
    print("An origin is up on loopback. It cuts each file twice.")
    ingest(folder, *run)
    ingest(folder, "sql", "lake", QUERY)

    print("\nA second run downloads nothing.")
    ingest(folder, *run)

    print("\nNow the origin answers one file with an error message, and status 200.")
    FILES["/RR.csv"] = b'{"success": false, "error": "The database is down."}'
    ingest(folder, *run, status=1)
    print("\nThe lake keeps the good version.")
    ingest(folder, "sql", "lake", QUERY)


if __name__ == "__main__":
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Origin) as server,
        tempfile.TemporaryDirectory(prefix="ingest-demo-") as name,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        main(Path(name), f"http://127.0.0.1:{server.server_port}")
