"""What the origins serve, and the reader that checks the lake against it."""

import io
import os
import threading
import time

import pyarrow.parquet as pq
from botocore.exceptions import ClientError

from tests.support.builders import make_dbc
from tests.support.origins.base import put

DAY = 86400
MONTHS = "dissemin/publicos/SIASUS/200801_/Dados"
FIELDS = [("VERSION", "C", 6), ("ROW", "C", 60)]


class Subject:
    """One unit. Every row says which version it is of, so no mixture can pass for one."""

    def __init__(self, name, origin, paths):
        self.name, self.origin, self.paths = name, origin, paths
        self.version = 0
        self._lock = threading.Lock()
        self.republish()

    def rows(self, version, path):
        count = 200 + (version * 7 + len(path)) % 20
        return [(str(version), f"{path[-12:]}-{n}-{n * version * 7919}") for n in range(count)]

    def whole(self, version):
        return [row for path in self.paths for row in self.rows(version, path)]

    def republish(self):
        with self._lock:
            self.version += 1
            for path in self.paths:
                rows = self.rows(self.version, path)
                text = "".join(f"{a},{b}\n" for a, b in [("VERSION", "ROW"), *rows])
                content = make_dbc(FIELDS, rows) if path.endswith(".dbc") else text.encode()
                staged = put(self.origin.folder, self.name, content, 1e9 + self.version * DAY)
                (self.origin.folder / path).parent.mkdir(parents=True, exist_ok=True)
                os.replace(staged, self.origin.folder / path)  # noqa: PTH105
            return self.version


def populate(ftp, http):
    """The subjects by name, and the sources that list them."""
    subjects = [Subject(f"f{n}", ftp, [f"files/f{n}.dbc"]) for n in range(5)]
    subjects += [Subject(f"h{n}", http, [f"h{n}.csv"]) for n in range(5)]
    for name in ("PASP2401", "PASP2402", "PAMG2401"):
        subjects.append(Subject(name, ftp, [f"{MONTHS}/{name}{part}.dbc" for part in "abc"]))
    sources = [f"{ftp.url}/files/*.dbc", "datasus:sia/pa?year=2024"]
    sources += [f"{http.url}/h{n}.csv" for n in range(5)]
    return {subject.name: subject for subject in subjects}, sources


class Reader(threading.Thread):
    """Globs the lake without rest. Each object must be a whole version, and never an older one."""

    def __init__(self, s3, bucket, subjects):
        super().__init__(daemon=True)
        self._s3, self._bucket, self._subjects = s3, bucket, subjects
        self._lock = threading.Lock()
        self.stopped = threading.Event()
        self.versions, self.violations, self.reads = {}, [], 0

    def run(self):
        while not self.stopped.is_set():
            try:
                self.look()
            except Exception as error:  # noqa: BLE001  (whatever a user's reader would trip on)
                self.violations.append(f"the lake could not be read: {error!r}")
            time.sleep(0.2)

    def look(self):
        with self._lock:
            keys = [key for key in self._s3.keys(self._bucket) if key.endswith(".parquet")]
            names = [key.rpartition("/")[2].removesuffix(".parquet") for key in keys]
            if sorted(names) != sorted(set(names) & self._subjects.keys() | self.versions.keys()):
                self.violations.append(f"objects are doubled, unknown or gone: {keys}")
            for key, name in zip(keys, names, strict=True):
                self._check(key, name)

    def _check(self, key, name):
        try:
            table = pq.read_table(io.BytesIO(self._s3.read(self._bucket, key)))
        except ClientError as error:
            self.violations.append(f"{key} was listed but could not be read: {error}")
            return
        rows = list(zip(table["VERSION"].to_pylist(), table["ROW"].to_pylist(), strict=True))
        subject, version = self._subjects[name], int(rows[0][0])
        if version > subject.version or rows != subject.whole(version):
            found = f"{len(rows)} rows, {rows[0]} to {rows[-1]}"
            self.violations.append(f"{key} is no whole version that the origin served: {found}")
        if version < self.versions.get(name, 0):
            self.violations.append(f"{key} went back from {self.versions[name]} to {version}")
        self.versions[name] = version
        self.reads += 1
