"""Mirrors with the real detector, converter, review and lake, but no broker."""

import hashlib
import os
import shlex
from types import SimpleNamespace

import pytest

from ingest import Lake
from ingest.core.model import FetchedFile, RemoteFile, Unit
from ingest.lake.reports.coverage import coverage
from ingest.lake.writer import LakeWriter
from ingest.mirror import acceptance
from ingest.mirror.change_detection import ChangeDetector
from ingest.mirror.publication import Publication
from ingest.mirror.request import JobRequest
from ingest.mirror.work import WorkItem
from tests.support import in_process


class Mirror:
    """One unit at a time, with no source and no transport."""

    def __init__(self, folder):
        self.folder, self.lake = folder, str(folder / "lake")
        self.writer = LakeWriter(self.lake)
        self.writer.check()
        self.downloads = 0
        self.runtime = SimpleNamespace(lake_writer=lambda _: self.writer)

    def sync(self, body, name="cases.csv", *, proof="length", url=None, listed=None, **options):
        """One night on which the origin offers `body`. `listed` sets fields of its unit."""
        sha256 = hashlib.sha256(body).hexdigest()
        url = url or f"https://origin.test/{name}"
        file = RemoteFile(url=url, name=name, size=len(body), stamp=sha256[:8])
        fields = {"id": name, "source": url, "name": name.partition(".")[0], "files": (file,)}
        unit = Unit(dataset="d", **fields | (listed or {}))
        request = JobRequest(to=self.lake, **options)
        detector, states = ChangeDetector(self.runtime, request), self.writer.dataset_state("d")
        outcome = detector.reject(unit, states.get(unit.id))
        if not outcome and not request.force:
            outcome = detector.is_unchanged(unit, states.get(unit.id))
        if outcome:
            return outcome
        self.downloads += 1
        (path := self.folder / "download").write_bytes(body)
        fetched = FetchedFile(**dict(unit.files[0]), sha256=sha256, proof=proof)
        work = WorkItem(
            unit=unit, entries=(0,), force=request.force, dropped_columns=states.dropped_columns
        )
        task = SimpleNamespace(
            request=request,
            unit=unit,
            work=work,
            runtime=self.runtime,
            message=SimpleNamespace(receipts=()),
            lease=SimpleNamespace(ensure=lambda: None),
        )
        parts = [SimpleNamespace(path=path, file=fetched)]
        return Publication(task, self.writer.observe(unit), parts).run()

    def state(self, name="cases.csv"):
        return self.writer.dataset_state("d")[name]

    def coverage(self):
        (report,) = coverage(self.lake)
        return report


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path)


class Nights:
    """A folder on disk, mirrored night after night into the dataset `d`."""

    def __init__(self, folder):
        self.origin, self.location = folder / "origin", str(folder / "lake")
        self.origin.mkdir()
        self._clock = 1_700_000_000

    def offer(self, files):
        """The origin then has exactly these files."""
        for path in [path for path in self.origin.rglob("*") if path.is_file()]:
            if str(path.relative_to(self.origin)) not in files:
                path.unlink()
        self._clock += 86_400
        for name, body in files.items():
            path = self.origin / name
            if not (path.exists() and path.read_bytes() == body):
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(body)
                os.utime(path, (self._clock, self._clock))

    def run(self, files=None, source=None, **options):
        if files is not None:
            self.offer(files)
        request = {"sources": source or f"{self.origin}/", "to": self.location, "dataset": "d"}
        return in_process.run(request | options)

    def accept(self, *names):
        return in_process.run(acceptance.accept(self.location, "d", names))

    def obey(self, text):
        """Run the `ingest accept` command that the text gives."""
        (command,) = [part for part in text.split("`") if part.startswith("ingest accept")]
        _, _, lake, dataset, *names = shlex.split(command)
        return in_process.run(acceptance.accept(lake, dataset, names))

    @property
    def lake(self):
        return Lake(self.location, on_warning=lambda _: None)

    @property
    def coverage(self):
        return self.lake.coverage("d")[0]

    @property
    def rows(self):
        return self.lake.sql("select count(*) from d").fetchall()[0][0]


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)
