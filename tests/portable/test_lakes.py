"""What differs between systems, as a user meets it. `make windows` runs these on Windows."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import ingest
from ingest.core import system
from ingest.lake.storage.location import is_within

windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


def write(path, *values):
    path = Path(system.long_path(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{value},x\n" for value in ("name", *values)).encode())


def names(lake, dataset="people"):
    rows = ingest.Lake(lake).sql(f'select name from "{dataset}" order by 1').fetchall()
    return [name for (name,) in rows]


def mirror(source, lake, dataset="people"):
    report = ingest.run([str(source)], to=str(lake), dataset=dataset)
    assert report.state == "succeeded", report
    return report


def ignores_case(folder):
    return Path(str(folder).swapcase()).exists()


def test_names_that_windows_keeps_for_devices_have_the_same_keys_everywhere(tmp_path):
    for name in ("aux.csv", "CON.csv", "nul.2024.csv"):
        write(tmp_path / "in" / name, name)
    mirror(tmp_path / "in", tmp_path / "lake", "prn")
    lake = ingest.Lake(tmp_path / "lake")
    assert names(lake.location, "prn") == ["CON.csv", "aux.csv", "nul.2024.csv"]
    assert not lake.verify().problems
    (tmp_path / "out").mkdir()
    exported = {file["path"] for file in lake.export("prn", tmp_path / "out")["files"]}
    assert exported == {"aux.parquet", "CON.parquet", "nul.2024.parquet"}
    assert exported < {path.name for path in (tmp_path / "out").iterdir()}


def test_long_paths_with_spaces_and_accents(tmp_path):
    """The files pass 260 characters. The folders do not, since Wine could not resolve them."""
    folder = tmp_path / "Área de Trabalho ".ljust(230 - len(str(tmp_path)), "x")
    write(folder / "in" / f"{'ação' * 15}.csv", "Macapá")
    mirror(folder / "in" / "*.csv", folder / "lake")
    assert names(folder / "lake") == ["Macapá"]
    assert ingest.Lake(folder / "lake").dataset("people").to_table().num_rows == 1


def test_each_spelling_of_a_source_and_a_lake_is_the_same_one(tmp_path, monkeypatch):
    write(tmp_path / "in put" / "a.csv", "Ana")
    monkeypatch.chdir(tmp_path)
    folder, lake = tmp_path / "in put", tmp_path / "the lake"
    mirror(folder / "*.csv", lake)
    spellings = [(f"in put{os.sep}", "the lake"), (folder.as_uri(), lake.as_uri())]
    if sys.platform == "win32":
        spellings.append((folder.as_posix().lower(), str(lake).upper()))
    for source, to in spellings:
        assert [file.state for file in mirror(source, to).files] == ["unchanged"]
    assert len(ingest.Lake(lake).remove("people", str(folder / "a.csv"))) == 1


def test_a_copy_of_a_lake_opens_and_goes_on_without_its_links_and_times(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "This disk has no links")

    write(tmp_path / "in" / "a.csv", "Ana")
    mirror(tmp_path / "in", tmp_path / "lake")
    shutil.copytree(tmp_path / "lake", tmp_path / "copy", copy_function=shutil.copyfile)
    monkeypatch.setattr(os, "link", refuse)
    write(tmp_path / "in" / "a.csv", "Ana", "Bia")
    mirror(tmp_path / "in", tmp_path / "copy")
    assert names(tmp_path / "copy") == ["Ana", "Bia"]
    assert not ingest.Lake(tmp_path / "copy").verify().problems


def test_datasets_that_differ_by_case_never_mix(tmp_path):
    write(tmp_path / "a.csv", "Ana")
    write(tmp_path / "b.csv", "Bia")
    mirror(tmp_path / "a.csv", tmp_path / "lake")
    is_blind = ignores_case(tmp_path)
    refusal = pytest.raises(ingest.UsageError, match="share its folder with people")
    with refusal if is_blind else nullcontext():
        mirror(tmp_path / "b.csv", tmp_path / "lake", "People")
    assert is_within(str(tmp_path / "LAKE" / "out"), str(tmp_path / "lake")) == is_blind
    assert [file.rows for file in ingest.Lake(tmp_path / "lake").ls("people")] == [1]
    assert not ingest.Lake(tmp_path / "lake").verify().problems


@windows
def test_a_file_that_another_program_has_open_is_named_and_then_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("INGEST_MAX_RETRIES", "0")
    source, lake = tmp_path / "a.csv", tmp_path / "lake"
    write(source, "Ana")
    mirror(source, lake)
    write(source, "Ana", "Bia")
    with (lake / "people" / "a.parquet").open("rb"):
        report = ingest.run([str(source)], to=str(lake), dataset="people")
    assert report.state == "failed"
    assert "Close that program" in str(report)
    mirror(source, lake)
    assert names(lake) == ["Ana", "Bia"]
    assert not ingest.Lake(lake).verify().problems


@windows
def test_the_command_keeps_its_globs_and_writes_utf8(tmp_path):
    def command(*words):
        done = subprocess.run(
            [sys.executable, "-m", "ingest", *words], cwd=tmp_path, capture_output=True
        )
        return (done.stdout + done.stderr).decode()

    write(tmp_path / "in" / "a.csv", "Łódź$PATH")
    command("run", r"in\*.csv", "--to", "lake", "--dataset", "people")
    assert "Łódź$PATH" in command("sql", "lake", "from people where name like '%$PATH'")
    assert "Docker or WSL" in command("up")
