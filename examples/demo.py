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


def admissions(city: str, count: int = 2000) -> bytes:
    """Invented hospital admissions, saved as a Brazilian spreadsheet saves them."""
    pick = random.Random(city).randint
    rows = [f"{city};2024-01-{pick(1, 31):02};{pick(1, 30)}" for _ in range(count)]
    return "\r\n".join(["city;day;nights", *rows, ""]).encode("latin-1")


FILES = {f"{state}-16-03.csv": admissions(city) for state, city in CITIES.items()}
downloads: Counter[str] = Counter()


class Origin(BaseHTTPRequestHandler):
    """A folder with an index. It hangs up in the middle of each file's first download."""

    def do_HEAD(self) -> None:
        self.answer()

    def do_GET(self) -> None:
        content = self.answer()
        downloads[self.path] += 1
        is_cut = self.path != "/" and downloads[self.path] == 1
        self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def answer(self) -> bytes:
        links = "".join(f'<a href="{name}">{name}</a>\n' for name in FILES)
        index = f"<html><title>Index of /</title><pre>{links}</pre></html>".encode()
        content = index if self.path == "/" else FILES.get(self.path[1:], b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Type", "text/html" if self.path == "/" else "text/csv")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'"{zlib.crc32(content)}"')
        self.end_headers()
        return content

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
    run = ("run", f"{address}/*.csv", "--to", "lake", "--dataset", "admissions", "--types", "infer")
    print("An origin is up on loopback. It cuts the first download of each file.")
    ingest(folder, *run)
    ingest(folder, "sql", "lake", QUERY)

    print("\nA week later, AC has a new date in its name and 50 more rows. RR has lost 800 rows.")
    del FILES["AC-16-03.csv"]
    FILES["AC-23-03.csv"] = admissions(CITIES["AC"], 2050)
    FILES["RR-16-03.csv"] = admissions(CITIES["RR"], 1200)
    ingest(folder, *run, status=1)
    print("\nAC is counted once. RR is held, so the lake keeps its last good version.")
    ingest(folder, "sql", "lake", QUERY)

    print("\nThe publisher confirms that the loss is right, so we accept it.")
    ingest(folder, "accept", "lake", "admissions", "RR-16-03")
    ingest(folder, "sql", "lake", QUERY)
    ingest(folder, "coverage", "lake", "--check")


if __name__ == "__main__":
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Origin) as server,
        tempfile.TemporaryDirectory(prefix="ingest-demo-") as name,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        main(Path(name), f"http://127.0.0.1:{server.server_port}")
