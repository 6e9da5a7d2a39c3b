"""What the real command leaves in scratch when it is stopped in the middle of a transfer."""

import signal
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.fleet import Process, ingest, wait_until
from tests.support.origins.ftp import Fault, FtpOrigin, put
from tests.support.origins.http import HttpOrigin

CSV = b"id\n" + b"".join(b"%d\n" % number for number in range(10_000))


def partials(scratch):
    return {path for path in scratch.glob("*/.*.part") if path.stat().st_size == 20_000}


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def stalled_run(tmp_path, scratch_dir):
    """Starts a run whose HTTP and FTP downloads both hang. Its `family` is all of its processes."""
    put(tmp_path, "origin/a.csv", CSV)

    @contextmanager
    def start(lake):
        with HttpOrigin(tmp_path / "origin") as http, FtpOrigin(tmp_path / "origin") as ftp:
            for origin in (http, ftp):
                origin.script("/a.csv", Fault(stall=20_000))
            known, sources = partials(scratch_dir), [f"{o.url}/a.csv" for o in (http, ftp)]
            with Process("run", *sources, "--to", lake, log=f"{lake}.log") as run:
                wait_until(lambda: len(partials(scratch_dir) - known) == 2, "both partial files")
                parent = psutil.Process(run.pid)
                run.family = [parent, *parent.children(recursive=True)]
                run.partials, run.sources = partials(scratch_dir) - known, sources
                yield run

    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_interrupted_run_leaves_no_scratch_no_data_and_no_process(
    stalled_run, scratch_dir, tmp_path, number
):
    with stalled_run(tmp_path / "lake") as run:
        run.signal_group(number)
        assert run.popen.wait(60) != 0
        assert list(scratch_dir.iterdir()) == []
        wait_until(lambda: all(map(is_gone, run.family)), "the workers to end")
    assert "Traceback" not in run.log.read_text()
    assert list((tmp_path / "lake").rglob("*.parquet")) == []


def test_next_run_sweeps_a_killed_one_and_spares_a_live_one(stalled_run, scratch_dir, tmp_path):
    bystander = put(scratch_dir, "my-notes/a.txt", b"mine")
    with stalled_run(tmp_path / "other") as live, stalled_run(tmp_path / "lake") as killed:
        # Frozen first, so that none of them sees another die and tidies up.
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in killed.family:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        wait_until(lambda: all(map(is_gone, killed.family)), "the killed run to end")
        report = ingest("run", *killed.sources, "--to", tmp_path / "lake", "--json", status=0).json
        assert [file["rows"] for file in report["files"]] == [10_000] * 2
        assert set(scratch_dir.glob("[0-9a-f]*/*")) == live.partials
    assert list(scratch_dir.iterdir()) == [bystander.parent]
