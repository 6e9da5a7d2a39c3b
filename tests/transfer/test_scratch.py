import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.core import system
from ingest.core.errors import TransientError, UsageError
from ingest.transfer.scratch import Scratch
from tests.support.origins.ftp import Fault, put
from tests.transfer.rig import CONTENT, Rig, eventually

# The owner makes a directory and forks. Its child lives until its input ends.
FAMILY = """
import os, sys
from pathlib import Path
from ingest.transfer.scratch import Scratch
with Scratch.own(Path(sys.argv[1])) as scratch:
    directory = scratch.new_directory("unit")
    if os.fork() == 0:
        print(directory.name, flush=True)
    sys.stdin.read()
"""


def names(root):
    return {path.name for path in root.iterdir()} - {system.FOLDER_LOCK}


@pytest.mark.posix
def test_only_8_hex_names_are_swept(tmp_path):
    root = tmp_path / "scratch"
    spared = {"0123abc", "0123abcde", "0123ABCD", "0123abcg", "0123abcd\n", "notes", ".owner-mine"}
    for name in [*spared, "0123abcd"]:
        put(root, f"{name}/file", b"1")
    put(root, "aaaaaaaa", b"a file")
    (root / "bbbbbbbb").symlink_to("notes")
    with Scratch.own(root) as scratch:
        assert scratch.sweep() == 1
    assert names(root) == spared | {"aaaaaaaa", "bbbbbbbb"}
    assert (root / "notes" / "file").exists()


def test_clean_run_leaves_nothing_at_all(scratch_dir):
    with Scratch.own(scratch_dir / "new") as scratch:
        for tag in ("job/1:a.b", "job/1:a.b", "other"):
            put(scratch.new_directory(tag), "deep/file", b"1")
        assert scratch.tags() == {"job/1:a.b", "other"}
        scratch.discard("job/1:a.b")
        assert (scratch.tags(), len(list(scratch.root.glob("????????")))) == ({"other"}, 1)
        scratch.discard("other")
        assert scratch.free_bytes() > 0
    assert (names(scratch.root), scratch.tags()) == (set(), set())


@pytest.mark.posix
def test_sweep_waits_for_the_owner_and_its_children_to_die(scratch_dir):
    command = [sys.executable, "-c", FAMILY, scratch_dir]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner,
        Scratch.own(scratch_dir) as scratch,
    ):
        directory = scratch_dir / owner.stdout.readline().decode().strip()
        assert scratch.sweep() == 0
        owner.kill()
        owner.wait()
        assert (scratch.sweep(), directory.exists()) == (0, True)
        owner.stdin.close()
        assert eventually(scratch.sweep) == 1
    assert names(scratch_dir) == set()


def test_sweep_never_takes_a_directory_that_is_being_made(scratch_dir):
    with Scratch.own(scratch_dir) as maker, Scratch.own(scratch_dir) as sweeper:
        with ThreadPoolExecutor() as threads:
            made = threads.submit(lambda: [maker.new_directory("unit") for _ in range(300)])
            while not made.done():
                assert sweeper.sweep() == 0
        assert all(directory.exists() for directory in made.result())


def test_next_owner_resumes_the_partials_it_adopts_and_sweeps_the_rest(scratch_dir, ftp, folder):
    put(folder, "a.dbc", CONTENT)
    url = f"{ftp.url}/a.dbc"
    ftp.script("/a.dbc", Fault(), Fault(cut=200_000), Fault(cut=200_000))
    with Rig.running(scratch_dir) as first:
        first.fetch(url, tag="wanted")
        for tag in ("wanted", "forgotten"):
            with pytest.raises(TransientError):
                first.fetch(url, tag=tag)
    with Rig.running(scratch_dir) as second:
        assert second.scratch.sweep(adopt=lambda tag: tag == "wanted") == 2
        assert second.download(url, tag="wanted") == CONTENT
        assert ftp.requests("REST") == ["150000"]
        second.scratch.discard("wanted")
    assert names(scratch_dir) == set()


def test_discard_can_spare_what_is_resumable(rig, ftp, folder):
    put(folder, "a.dbc", CONTENT)
    ftp.script("/a.dbc", Fault(), Fault(cut=200_000))
    rig.fetch(f"{ftp.url}/a.dbc")
    with pytest.raises(TransientError):
        rig.fetch(f"{ftp.url}/a.dbc")
    rig.scratch.discard("unit", keep_resumable=True)
    assert [path.suffix for path in rig.scratch.root.glob("????????/*")] == [".part"]
    rig.scratch.discard("unit")
    assert rig.leftovers() == []


def test_unwritable_scratch_names_the_setting(tmp_path):
    blocked = put(tmp_path, "file", b"") / "scratch"
    with pytest.raises(UsageError, match="INGEST_SCRATCH_DIR"), Scratch.own(blocked):
        pass


@pytest.mark.parametrize("use", [Scratch.sweep, Scratch.free_bytes, Scratch.total_bytes, None])
@pytest.mark.posix
def test_deleted_scratch_folder_is_made_again_and_still_owned(scratch_dir, use):
    with Scratch.own(scratch_dir) as scratch:
        shutil.rmtree(scratch_dir)
        if use:
            use(scratch)
        directory = scratch.new_directory("unit")
        with Scratch.own(scratch_dir) as other:
            assert (other.sweep(), directory.exists()) == (0, True)


@pytest.mark.posix
def test_scratch_deleted_during_a_download_costs_one_attempt(rig, http, folder):
    put(folder, "a.dbc", CONTENT)
    http.script("/a.dbc", Fault(before=lambda: shutil.rmtree(rig.scratch.root)))
    with pytest.raises(TransientError, match="gone from the scratch folder"):
        rig.fetch(f"{http.url}/a.dbc")
    assert rig.download(f"{http.url}/a.dbc") == CONTENT
