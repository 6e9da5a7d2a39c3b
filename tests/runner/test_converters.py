"""A run's converter processes."""

import psutil
import pytest

import ingest
from tests.support.builders import make_dbc
from tests.support.fleet import ingest as command
from tests.support.origins.ftp import FtpOrigin, put

PLUGIN = """
import os
from ingest.formats.base import TableFormat

class Risky(TableFormat):
    name, signature = "risky", b"RISKY"

    def read(self, file, options):
        print("A plug-in may print.")
        if "poison" in file.name:
            os._exit(70)
        yield {"word": "whole"}
"""


@pytest.mark.slow
def test_a_reader_that_crashes_costs_one_file(tmp_path, lake, scratch_dir):
    site, source = tmp_path / "site", tmp_path / "in"
    put(site, "risky.py", PLUGIN.encode())
    put(site, "risky-1.dist-info/METADATA", b"Name: risky\nVersion: 1\n")
    put(site, "risky-1.dist-info/entry_points.txt", b"[ingest.formats]\nrisky = risky:Risky\n")
    paths = [put(source, name, b"RISKY " * 200) for name in ("poison.bin", "good.bin")]
    done = command("run", *paths, "--to", lake, "--json", env={"PYTHONPATH": site}, status=1)
    assert [(file["state"], file["attempts"]) for file in done.json["files"]] == [
        ("failed", 3),
        ("published", 1),
    ]
    assert "crashed its worker 3 times (status 70)" in done.files["poison.bin"]["error"]
    assert list(scratch_dir.iterdir()) == []


def test_a_process_publishes_fails_and_lists_again_as_a_thread_does(tmp_path, lake, monkeypatch):
    """A month in parts is listed again before it is converted, on the run's one connection."""
    monkeypatch.setattr("ingest.mirror.unit_task._LARGE_BYTES", 0)
    monkeypatch.setattr("ingest.mirror.publication.convert_files", None)
    monkeypatch.setenv("INGEST_HOST_CONNECTIONS", "1")
    folder, dbc = "dissemin/publicos/SIASUS/200801_/Dados", make_dbc([("N", "N", 3)], [(1,), (2,)])
    others = set(psutil.Process().children())
    with FtpOrigin(tmp_path / "ftp") as ftp:
        monkeypatch.setenv("INGEST_DATASUS_URL", ftp.url)
        put(ftp.folder, f"{folder}/PASP2401a.dbc", dbc)
        put(ftp.folder, f"{folder}/PASP2401b.dbc", make_dbc([("N", "N", 3)], [(3,)]))
        put(ftp.folder, f"{folder}/PASP2402.dbc", dbc[:-4])
        source = "datasus:sia/pa?state=SP&year=2024&month=1,2"
        report = ingest.run(source, lake)
    states = {file.source[-6:]: (file.state, file.rows) for file in report.files}
    assert states == {
        "1a.dbc": ("published", 2),
        "1b.dbc": ("published", 1),
        "02.dbc": ("failed", None),
    }
    assert (report.changes[0].row_delta, ftp.peak_connections) == (3, 1)
    assert set(psutil.Process().children()) == others
