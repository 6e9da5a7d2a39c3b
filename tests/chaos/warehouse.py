"""The PostgreSQL table that a mirror pushes to, and what must hold of it."""

import threading
import time
from collections import defaultdict

import psycopg

from tests.chaos.reader import COLUMNS
from tests.support.servers.postgres import PASSWORD

TABLE = "files"


class Warehouse(threading.Thread):
    """Reads without rest. No unit of `subjects` is ever retired, so none may leave the table."""

    def __init__(self, url, dataset, subjects):
        super().__init__(daemon=True)
        self._url, self._subjects = url, subjects
        options = {"target": url.replace(f":{PASSWORD}", ""), "table": TABLE}
        self.pushes = [{"options": options, "dataset": dataset}]
        self.stopped = threading.Event()
        self.versions, self.violations = {}, []
        self._lock = threading.Lock()

    def run(self):
        while not self.stopped.wait(1):
            self.check()

    def check(self):
        with self._lock, psycopg.connect(self._url) as db:
            if not db.execute("select to_regclass(%s)", [TABLE]).fetchone()[0]:
                return
            found = defaultdict(list)
            for row in db.execute(f"select {', '.join(COLUMNS).lower()} from {TABLE}"):
                found[row[0]].append(row)
            if gone := self.versions.keys() - found.keys():
                self.violations.append(f"the target lost these: {gone}")
            for name, rows in found.items():
                version = self.versions[name] = int(rows[0][1])
                if sorted(rows) != sorted(self._subjects[name].whole(version)):
                    self.violations.append(f"the target has no whole version of {name}")

    def lock(self, seconds):
        """As another session would. Readers go on."""
        with psycopg.connect(self._url) as db:
            db.execute(f"lock table {TABLE} in exclusive mode")
            time.sleep(seconds)
