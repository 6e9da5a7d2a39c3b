"""How DATASUS's files change, replayed night by night. Each story has a month of its own."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

from ingest.lake.writer import LakeWriter
from tests.support.builders import make_dbc, make_dbf
from tests.support.fleet import Fleet, ingest
from tests.support.origins.ftp import FULL, Fault, FtpOrigin, put

SIA = "dissemin/publicos/SIASUS/200801_/Dados"
SINAN = "dissemin/publicos/SINAN/DADOS"
SIM = "dissemin/publicos/SIM/CID10/DORES"


@dataclass(frozen=True)
class File:
    """Its rows are numbered, and carry its `content` and the story's name."""

    content: str
    day: float
    rows: int = 10


def night(files, state, *contents):
    """What the origin lists, how the unit ends, and whose rows the lake must then hold."""
    return files, state, contents


A, B, C = File("a", 1), File("b", 1), File("c", 1, rows=1)
A2, B2 = File("a2", 9), File("b2", 9)
WHOLE, WHOLE2 = File("whole", 0, rows=20), File("whole2", 20, rows=20)

MONTHS = {
    # A stale whole file stays beside its parts for a day.
    "PARS2509": [
        night({"": WHOLE}, "published", "whole"),
        night({"": WHOLE, "a": A, "b": B}, "published", "a", "b"),
        night({"a": A, "b": B}, "unchanged", "a", "b"),
    ],
    # The parts vanish, and only the stale whole file is left.
    "BIMG2401": [
        night({"": WHOLE, "_1": A, "_2": B}, "published", "a", "b"),
        night({"": WHOLE}, "unchanged", "a", "b"),
        night({"": WHOLE, "_1": A, "_2": B}, "unchanged", "a", "b"),
    ],
    # A split is reversed.
    "PAAC2408": [
        night({"": WHOLE}, "published", "whole"),
        night({"a": A, "b": B}, "published", "a", "b"),
        night({"": WHOLE2, "a": A}, "published", "whole2"),
    ],
    # Part c comes and goes, with the others rewritten each time.
    "PAMG2504": [
        night({"a": File("a0", 0), "b": File("b0", 0)}, "published", "a0", "b0"),
        night({"a": A, "b": B, "c": C}, "published", "a", "b", "c"),
        night({"a": A2, "b": B2}, "published", "a2", "b2"),
    ],
    # A middle part goes missing.
    "PASP2405": [
        night({"a": A, "b": B, "c": C}, "published", "a", "b", "c"),
        night({"a": A, "c": C}, "held", "a", "b", "c"),
        night({"a": A, "b": B, "c": C}, "unchanged", "a", "b", "c"),
    ],
    # The last part goes missing, and then the others get a new time but no new content.
    "PASP2406": [
        night({"a": A, "b": B, "c": C}, "published", "a", "b", "c"),
        night({"a": A, "b": B}, "held", "a", "b", "c"),
        night({"a": File("a", 9), "b": File("b", 9)}, "held", "a", "b", "c"),
    ],
    # We look while a month is being written, and again while it is being rewritten.
    "PASP2407": [
        night({"a": A}, "held"),
        night({"a": A, "b": B}, "published", "a", "b"),
        night({"a": A2, "b": B}, "held", "a", "b"),
    ],
    # Files vanish overnight and return.
    "PARJ2401": [
        night({"": WHOLE}, "published", "whole"),
        night({}, None, "whole"),
        night({"": WHOLE}, "unchanged", "whole"),
    ],
    # A new time alone, and then new content of the same size.
    "PAAL2401": [
        night({".dbf": A}, "published", "a"),
        night({".dbf": File("a", 2)}, "unchanged", "a"),
        night({".dbf": File("b", 3)}, "published", "b"),
    ],
    # Rewrites often shrink: by 20% is fine, by more is not.
    "PAAM2401": [
        night({"": A}, "published", "a"),
        night({"": File("b", 2, rows=9)}, "published", "b"),
        night({"": File("c", 3, rows=5)}, "held", "b"),
    ],
    # A month comes late, in two forms, and its name then changes case.
    "PAAP2401": [
        night({}, None),
        night({".DBF": B, "": A}, "published", "a"),
        night({".DBC": A}, "unchanged", "a"),
    ],
}
YEARS = {
    # The final replaces the preliminary, is withdrawn, and a newer preliminary stays.
    "DENGBR25": [
        night({"PRELIM": A}, "published", "a"),
        night({"FINAIS": B, "PRELIM": A2}, "published", "b"),
        night({"PRELIM": A2}, "published", "a2"),
    ],
    # The final is withdrawn, and only an older preliminary stays.
    "DENGBR24": [
        night({"FINAIS": B2, "PRELIM": A}, "published", "b2"),
        night({"PRELIM": A}, "unchanged", "b2"),
        night({"FINAIS": File("a2", 30), "PRELIM": A}, "published", "a2"),
    ],
}
STORIES = MONTHS | YEARS


def write(origin, path, story, file):
    make = make_dbf if path.lower().endswith(".dbf") else make_dbc
    rows = [(story, file.content, number) for number in range(file.rows)]
    content = make([("STORY", "C", 8), ("CONTENT", "C", 8), ("N", "N", 3)], rows)
    put(origin.folder, path, content, mtime=1_700_000_000 + file.day * 86400)


def path_of(story, variant):
    if story in YEARS:
        return f"{SINAN}/{variant}/{story}.dbc"
    return f"{SIA}/{story}{variant}{'' if '.' in variant else '.dbc'}"


def rows_in(lake):
    query = "SELECT STORY, CONTENT, N FROM read_parquet(?, hive_partitioning = false)"
    return Counter(duckdb.connect().execute(query, [f"{lake}/**/*.parquet"]).fetchall())


def rows_of(story, *files):
    return Counter((story, file.content, number) for file in files for number in range(file.rows))


def states_of(report, story):
    states = {file["state"] for file in report["files"] if f"/{story}" in file["source"]}
    return states - {"skipped"}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    with FtpOrigin(tmp_path / "origin", max_clients=3) as server:
        monkeypatch.setenv("INGEST_DATASUS_URL", server.url)
        yield server


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def show_night(origin, number):
    for old in origin.folder.rglob("*.*"):
        old.unlink()
    for story, nights in STORIES.items():
        for variant, file in nights[number][0].items():
            write(origin, path_of(story, variant), story, file)
    put(origin.folder, f"{SIA}/PASP24 cópia.dbc", b"odd")
    origin.log.clear()


def expected_rows(number):
    expected = Counter()
    for story, nights in STORIES.items():
        files = {file.content: file for listed, _, _ in nights for file in listed.values()}
        expected += rows_of(story, *(files[content] for content in nights[number][2]))
    return expected


def test_a_plain_glob_counts_every_row_once_after_each_night(origin, lake):
    run = ["run", "datasus:sia/pa", "datasus:sia/bi", "datasus:sinan/deng", "--to", lake, "--json"]
    reports, missing = [], []
    for number in range(3):
        show_night(origin, number)
        reports.append(ingest(*run, status=1).json)
        assert [file["error"] for file in reports[-1]["files"] if file["state"] == "failed"] == []
        assert {story: states_of(reports[-1], story) for story in STORIES} == {
            story: {nights[number][1]} - {None} for story, nights in STORIES.items()
        }
        assert rows_in(lake) == expected_rows(number)
        lake_writer = LakeWriter(str(lake))
        states = (
            lake_writer.dataset_state("sia/pa")
            | lake_writer.dataset_state("sia/bi")
            | lake_writer.dataset_state("sinan/deng")
        )
        missing.append(sorted(key for key, each in states.items() if each.missing_since))
    gone = ["sia/bi/MG/2024-01", "sia/pa/RJ/2024-01", "sinan/deng/BR/2024"]
    assert missing == [[], [f"datasus:{unit}" for unit in gone], []]
    assert states["datasus:sinan/deng/BR/2025"].published.release == "preliminary"
    second = {file["source"].partition("/publicos/")[2]: file for file in reports[1]["files"]}
    assert "is newer" in second["SINAN/DADOS/FINAIS/DENGBR25.dbc"]["warnings"][0]
    assert [second[f"SIASUS/200801_/Dados/PAMG2504{part}.dbc"]["outputs"] for part in "abc"] == [
        ["sia/pa/state=MG/year=2025/month=4/PAMG2504.parquet"]
    ] * 3

    # Nothing has changed, so nothing is fetched: not even what was held after its download.
    origin.log.clear()
    assert states_of(ingest(*run, status=1).json, "PAAM2401") == {"held"}
    assert origin.requests("RETR") == []

    ingest("run", "datasus:sia/pa?state=AM", "--to", lake, "--accept-shrink", status=0)
    assert [row[1] for row in rows_in(lake) if row[0] == "PAAM2401"] == ["c"] * 5


def test_a_month_is_published_whole_or_not_at_all_from_a_failing_server(origin, lake):
    for story in ("PASP2003", "PARJ2003"):
        for part, file in {"a": A, "b": B, "c": C}.items():
            write(origin, path_of(story, part), story, file)

    def republish():
        for part, file in {"a": A2, "b": B2, "c": File("c2", 9)}.items():
            write(origin, path_of("PARJ2003", part), "PARJ2003", file)

    origin.always(f"/{SIA}/PASP2003b.dbc", Fault(cut=0))
    origin.script(f"/{SIA}/PARJ2003b.dbc", Fault(before=republish))
    origin.refuse("PASS", FULL)
    origin.refuse("CWD", "550 Access is denied.")
    origin.refuse("SIZE", "421 Timeout.")
    report = ingest("run", "datasus:sia/pa?year=2020", "--to", lake, "--json", status=1).json
    assert states_of(report, "PASP2003") == {"failed"}
    assert rows_in(lake) == rows_of("PARJ2003", A2, B2, File("c2", 9))


def test_a_group_that_vanishes_whole_fails_the_job_and_is_kept(origin, lake):
    write(origin, f"{SIM}/DOAC2020.dbc", "AC", A)
    write(origin, f"{SIM}/DOBR2020.dbc", "BR", A)
    ingest("run", "datasus:sim/do", "datasus:sim/do?state=BR", "--to", lake, status=0)
    assert rows_in(lake / "sim/do") == rows_of("AC", A)
    assert rows_in(lake / "sim/do-br") == rows_of("BR", A)
    (origin.folder / SIM).rename(origin.folder / "elsewhere")
    report = ingest("run", "datasus:sim/do", "--to", lake, "--json", status=1).json
    assert "lists no such file" in report["files"][0]["error"]
    assert rows_in(lake / "sim/do") == rows_of("AC", A)
    assert LakeWriter(str(lake)).dataset_state("sim/do")["datasus:sim/do/AC/2020"].missing_since


def test_a_dry_run_of_a_configured_mirror_gives_files_and_bytes_newest_first(origin, tmp_path):
    stories = ["PAAC2402", "PAAC2401", "PAAC2312"]
    for story in stories:
        write(origin, path_of(story, ""), story, A)
    config = tmp_path / "ingest.toml"
    config.write_text('lake = "lake"\n[mirrors.acre]\nsources = ["datasus:sia/pa?state=AC"]')
    files = ingest("run", "--config", config, "--dry-run", "--json", status=0).json["files"]
    assert [(Path(file["source"]).stem, file["state"], file["bytes"]) for file in files] == [
        (story, "planned", (origin.folder / path_of(story, "")).stat().st_size) for story in stories
    ]
    assert (origin.requests("RETR"), (tmp_path / "lake").exists()) == ([], False)
    ingest("run", "--config", config, "acre", status=0)
    assert rows_in(tmp_path / "lake").total() == 30


def test_workers_go_on_at_a_copy_when_the_server_dies(redis_server, tmp_path):
    names = [f"{SIM}/DORR{year}.dbc" for year in range(2010, 2020)]
    with FtpOrigin(tmp_path / "tree") as datasus, FtpOrigin(tmp_path / "tree") as copy:
        for name in names:
            put(datasus.folder, name, make_dbc([("V", "C", 60)], [(name,)]))
        datasus.script(f"/{names[-3]}", Fault(cut=20, after=datasus.__exit__))
        env = {"INGEST_DATASUS_URL": datasus.url, "INGEST_DATASUS_FALLBACKS": copy.url}
        with Fleet(tmp_path, redis_server.url, env) as fleet:
            fleet.worker()
            arguments = ("datasus:sim/do?state=RR", "--to", tmp_path / "lake", "--wait", "--json")
            report = ingest("submit", *arguments, env=fleet.env, status=0).json
    assert report["counts"]["published"] == len(report["files"]) == 10
    assert {file["source"].split("/")[2] for file in report["files"]} == {
        datasus.address,
        copy.address,
    }
