"""The reader that checks the lake against what the origins served."""

import io
import threading
import time
from collections import defaultdict
from itertools import count

import pyarrow.parquet as pq
from botocore.exceptions import ClientError

from ingest import Lake
from ingest.lake.metadata import catalog
from ingest.lake.metadata.opening import open_existing
from tests.chaos.world import FIELDS

GLOBS_FOR_EACH_QUERY = 4
COLUMNS = [f'"{field[0]}"' for field in FIELDS]


class Reader(threading.Thread):
    """Reads without rest, as a plain glob does and as `Lake` does.

    Each unit must be there once, as a whole version, and never as an older one than before.
    """

    def __init__(self, s3, bucket, subjects):
        super().__init__(daemon=True)
        self._s3, self._bucket, self._subjects = s3, bucket, subjects
        self._lock = threading.Lock()
        self.stopped = threading.Event()
        self.versions, self.queried, self.violations = {}, {}, []
        self.names = {}  # Of units, by the names of their manifests.
        self.reads = self.queries = 0

    def run(self):
        for turn in count():
            if self.stopped.is_set():
                return
            try:
                self.glob()
                if self.versions and turn % GLOBS_FOR_EACH_QUERY == 0:
                    self.query()
            except Exception as error:  # noqa: BLE001  (whatever a user's reader would trip on)
                self.violations.append(f"the lake could not be read: {error!r}")
            time.sleep(0.3)

    def glob(self):
        with self._lock:
            found = defaultdict(list)
            for key in self._s3.keys(self._bucket):
                if key.endswith(".parquet") and (rows := self._read(key)):
                    found[rows[0][0]].append((key, rows))
            if gone := self.versions.keys() - found.keys():
                self.violations.append(f"these are gone: {gone}")
            for name, objects in found.items():
                if self._subjects[name].tables:
                    self._check_tables(self._subjects[name], objects)
                else:
                    self._check(name, [row for _, rows in objects for row in rows], self.versions)

    def query(self):
        with self._lock:
            lake, found = Lake(f"s3://{self._bucket}", lambda _: None), defaultdict(list)
            for dataset in lake.datasets():
                rows = self._rows_of(lake, dataset)
                for row in rows:
                    found[row[0]].append(row)
                self._check_total(dataset, rows)
            if gone := self.queried.keys() - found.keys():
                self.violations.append(f"a query no longer gives these: {gone}")
            for name, rows in found.items():
                self._check(name, rows, self.queried)
            self.queries += 1

    def _rows_of(self, lake, dataset):
        manifests = catalog.read(open_existing(lake.location), dataset).manifests
        self.names |= {unit.tag: unit.name for unit in manifests}
        if not any(unit.current for unit in manifests):  # Its only unit has failed so far.
            return []
        if self.queries % 2:
            return _rows(lake.dataset(dataset).to_table())
        return lake.sql(f'select {", ".join(COLUMNS)} from "{dataset}"').fetchall()

    def _check_total(self, dataset, rows):
        versions = defaultdict(int)
        for name, version, _ in rows:
            versions[name] = max(versions[name], int(version))
        total = sum(len(self._subjects[name].whole(version)) for name, version in versions.items())
        if len(rows) != total:
            self.violations.append(f"{dataset} has {len(rows)} rows, and should have {total}")

    def _read(self, key):
        self.reads += 1
        try:
            return _rows(pq.read_table(io.BytesIO(self._s3.read(self._bucket, key))))
        except ClientError as error:
            if "schema" not in key:
                self.violations.append(f"{key} was listed but could not be read: {error}")
            return []

    def _check(self, name, rows, last_seen):
        subject, version = self._subjects[name], max(int(row[1]) for row in rows)
        if version > subject.version or sorted(rows) != sorted(subject.whole(version)):
            found = f"{len(rows)} rows, {rows[0]} to {rows[-1]}"
            self.violations.append(f"{name} is doubled, or is no whole version: {found}")
        if version < last_seen.get(name, 0):
            self.violations.append(f"{name} went back from {last_seen[name]} to {version}")
        last_seen[name] = version

    def _check_tables(self, subject, objects):
        """A glob may catch an archive in mid-swap, but each table is whole and there once."""
        tables = [rows[0][2].partition("-")[0] for _, rows in objects]
        if len(set(tables)) < len(tables):
            self.violations.append(f"tables are doubled: {[key for key, _ in objects]}")
        for table, (key, rows) in zip(tables, objects, strict=True):
            if rows != subject.rows(int(rows[0][1]), table):
                self.violations.append(f"{key} is no whole table that the origin served")


def _rows(table):
    if not table.num_rows:
        return []
    return list(zip(*(table[field[0]].to_pylist() for field in FIELDS), strict=True))
