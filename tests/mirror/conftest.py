"""A mirror with the real detector, converter, review and lake, but no broker and no network."""

import hashlib
from types import SimpleNamespace

import pytest

from ingest.core.model import FetchedFile, RemoteFile, Unit
from ingest.lake.reports.coverage import coverage
from ingest.lake.writer import LakeWriter
from ingest.mirror.change_detection import ChangeDetector
from ingest.mirror.publish import publish
from ingest.mirror.request import JobRequest
from ingest.mirror.work import WorkItem


class Mirror:
    def __init__(self, folder):
        self.folder, self.lake = folder, str(folder / "lake")
        self.writer = LakeWriter(self.lake)
        self.writer.check()
        self.downloads = 0
        self.runtime = SimpleNamespace(
            lake_writer=lambda _: self.writer,
        )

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
            tag="tag",
            lease=SimpleNamespace(ensure=lambda: None),
        )
        return publish(task, self.writer.observe(unit), [SimpleNamespace(path=path, file=fetched)])

    def state(self, name="cases.csv"):
        return self.writer.dataset_state("d")[name]

    def coverage(self):
        (report,) = coverage(self.lake)
        return report


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path)
