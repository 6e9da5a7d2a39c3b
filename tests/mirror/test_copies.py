"""When DATASUS does not answer, its copies do, and one that lags never takes the lake back."""

import shutil
from contextlib import ExitStack

import pytest

import ingest
from ingest import Lake
from ingest.core.findings import doubts
from ingest.lake.writer import LakeWriter
from tests.support import in_process
from tests.support.builders import make_dbc
from tests.support.origins.base import LONG_AGO, Fault, put
from tests.support.origins.ftp import FtpOrigin
from tests.support.servers.nginx import Nginx
from tests.support.servers.redis import free_port


def table(value, rows):
    return make_dbc([("V", "C", 8), ("N", "C", 4)], [(value, str(n)) for n in range(rows)])


ROOT = "dissemin/publicos"
FINAL, PRELIM, SIA = "SIM/CID10/DORES", "SIM/PRELIM/DORES", "SIASUS/200801_/Dados"
DEATHS, VISITS = "datasus:sim/do?state=RR", "datasus:sia/pa?state=SP&year=2024"
FILE, A, B, C = f"{FINAL}/DORR2020.dbc", *(f"{SIA}/PASP2401{part}.dbc" for part in "abc")
OLD, NEW, NEWER = table("old", 10), table("new", 11), table("newer", 12)
DAY = 86_400


class World:
    """DATASUS and two copies. Whatever a copy gets is dated later than anything at DATASUS."""

    def __init__(self, folder, stack, monkeypatch):
        self.lake, self._patch, self._clock = str(folder / "lake"), monkeypatch, LONG_AGO
        self.datasus, self.copy, self.second = (
            stack.enter_context(FtpOrigin(put(folder / name, "readme", b"").parent, style=style))
            for name, style in (("datasus", "dos"), ("copy", "mlsd"), ("second", "mlsd"))
        )
        self.use(self.copy.url, self.second.url)
        self.up()

    def use(self, *fallbacks):
        self._patch.setenv("INGEST_DATASUS_FALLBACKS", ", ".join(fallbacks))

    def up(self):
        self._patch.setenv("INGEST_DATASUS_URL", self.datasus.url)

    def down(self):
        self._patch.setenv("INGEST_DATASUS_URL", f"ftp://127.0.0.1:{free_port()}")

    def dies_at(self, path, cut=20):
        stop = self.datasus.__exit__
        self.datasus.script(f"/{ROOT}/{path}", Fault(cut=cut, after=stop))

    def give(self, server, files, root=ROOT):
        self._clock += DAY
        for path, content in files.items():
            when = self._clock + 100 * DAY * (server is not self.datasus)
            put(server.folder / root, path, content, when)

    def run(self, source=DEATHS, state="succeeded", **options):
        report = in_process.run({"sources": source, "to": self.lake, "dataset": "d"} | options)
        assert report.state == state, [report.findings, report.files]
        return report

    @property
    def values(self):
        lake = Lake(self.lake, on_warning=lambda _: None)
        return sorted(row[0] for row in lake.sql("select distinct V from d").fetchall())

    @property
    def units(self):
        return sorted(LakeWriter(self.lake).refresh("d").manifests, key=lambda unit: unit.unit_id)

    @property
    def files(self):
        return self.units[0].current.restamped().files


@pytest.fixture
def world(tmp_path, monkeypatch):
    with ExitStack() as stack:
        yield World(tmp_path, stack, monkeypatch)


def codes(report):
    return {each.code for part in (report, *report.files) for each in part.findings}


def test_copy_is_not_asked_while_datasus_answers_even_after_one_cut(world):
    world.give(world.datasus, {FILE: NEW})
    world.datasus.refuse("CWD", "421 Try later.")
    world.run()
    assert (world.values, world.copy.connections) == (["new"], 0)


def test_first_copy_that_answers_is_named_and_the_same_bytes_make_no_new_version(world):
    for server in (world.datasus, world.copy, world.second):
        world.give(server, {FILE: NEW})
    world.use(f"ftp://127.0.0.1:{free_port()}", world.copy.url, world.second.url)
    world.down()
    assert "from-copy" in codes(world.run())
    assert [(file.fallback, file.url) for file in world.files] == [
        (world.copy.url, f"{world.copy.url}/{ROOT}/{FILE}")
    ]
    assert world.run().files[0].attempts == 0
    world.up()
    assert world.run().counts["unchanged"] == 1
    (unit,) = world.units
    assert (len(unit.versions), world.files[0].fallback, unit.missing_since) == (1, None, None)
    assert world.second.connections == 0


@pytest.mark.parametrize("root", [ROOT, ""], ids=["whole server", "public folder"])
def test_copy_over_http_may_have_a_path_and_folders_in_another_case(world, root):
    with Nginx() as web:
        world.give(web, {A.lower(): OLD, B.lower(): NEW}, root=f"sus/{root}")
        world.use(f"{web.url}/sus/")
        world.down()
        assert world.run(VISITS).counts["published"] == 2
        assert [file.attempts for file in world.run(VISITS).files] == [0, 0]
    assert world.values == ["new", "old"]


def test_copy_in_a_bucket(world, seaweedfs, monkeypatch):
    bucket = seaweedfs.new_bucket()
    seaweedfs.client.put_object(Bucket=bucket, Key=f"Sus/{ROOT}/{FILE}", Body=NEW)
    monkeypatch.setenv("INGEST_S3_SOURCE_URL", seaweedfs.endpoint)
    world.use(f"s3://{bucket}/Sus")
    world.down()
    world.run()
    assert (world.values, world.files[0].fallback) == (["new"], f"s3://{bucket}/Sus")


def test_datasus_replaces_what_a_copy_gave_though_its_time_is_older(world):
    world.give(world.datasus, {FILE: NEW})
    world.give(world.copy, {FILE: OLD}, root="")
    world.down()
    world.run()
    world.up()
    world.run()
    assert world.values == ["new"]


@pytest.mark.parametrize("theirs", [OLD, NEWER], ids=["earlier", "never seen"])
def test_copy_with_other_bytes_does_not_replace_what_datasus_gave(world, theirs):
    for content in (OLD, NEW):
        world.give(world.datasus, {FILE: content})
        world.run()
    world.give(world.copy, {FILE: theirs})
    world.down()
    assert "copy-differs" in codes(world.run())
    assert "no copy has" in world.run(state="failed", force=True).files[0].error
    assert world.values == ["new"]


def test_forced_run_on_a_copy_leaves_the_unit_as_given_by_datasus(world):
    for server in (world.datasus, world.copy):
        world.give(server, {FILE: NEW})
    world.run()
    world.down()
    world.run(force=True)
    world.give(world.copy, {FILE: OLD})
    world.run()
    assert (world.values, world.files[0].fallback) == (["new"], None)


def test_copy_follows_itself_forward_but_not_back_and_another_copy_does_not(world):
    world.down()
    for content in (OLD, NEW, OLD):
        world.give(world.copy, {FILE: content})
        report = world.run()
    assert (world.values, "copy-lags" in codes(report)) == (["new"], True)
    world.give(world.second, {FILE: NEWER})
    world.use(world.second.url)
    world.run()
    assert world.values == ["new"]


def test_final_at_a_copy_replaces_a_preliminary_and_never_the_reverse(world):
    world.give(world.datasus, {f"{PRELIM}/DORR2020.dbc": OLD})
    world.run()
    world.down()
    world.give(world.copy, {FILE: NEW})
    world.run()
    shutil.rmtree(world.copy.folder / ROOT / FINAL)
    world.give(world.copy, {f"{PRELIM}/DORR2020.dbc": NEWER})
    world.run()
    assert (world.values, world.units[0].missing_since) == (["new"], None)


def test_unit_that_a_copy_lacks_is_not_missing_and_is_still_loaded(world):
    world.give(world.datasus, {FILE: OLD, f"{FINAL}/DORR2021.dbc": NEW})
    world.give(world.copy, {FILE: OLD})
    world.run(f"{DEATHS}&year=2020,2021")
    world.down()
    report = world.run(f"{DEATHS}&year=2020,2021")
    assert [(file.state, len(file.outputs)) for file in report.files] == [("unchanged", 1)] * 2
    assert [unit.missing_since for unit in world.units] == [None, None]
    world.run(f"{DEATHS}&year=2021", state="failed")
    assert [unit.missing_since for unit in world.units] == [None, None]


def test_copy_does_not_bring_back_what_datasus_withdrew(world):
    files = {FILE: OLD, f"{FINAL}/DORR2021.dbc": NEW}
    world.give(world.datasus, files)
    world.give(world.copy, files)
    world.run()
    (world.datasus.folder / ROOT / FILE).unlink()
    world.run()
    world.down()
    assert world.run().counts["skipped"] == 1
    assert world.units[0].missing_since


def test_gap_in_a_copy_is_filled_by_the_next_or_else_is_a_doubt(world):
    world.give(world.copy, {FILE: OLD})
    world.give(world.second, {FILE: NEWER, f"{FINAL}/DORR2021.dbc": NEW})
    world.down()
    (gap,) = doubts(world.run(f"{DEATHS}&year=2020-2022", state="failed").findings)
    assert (gap.code, "RR 2022." in gap.cause) == ("listing-incomplete", True)
    assert world.values == ["new", "old"]


def test_copy_that_lacks_a_part_holds_nothing_and_replaces_nothing(world):
    world.give(world.datasus, {A: OLD, B: NEW, C: NEWER})
    world.give(world.copy, {A: OLD, C: NEWER})
    world.run(VISITS)
    world.down()
    world.run(VISITS)
    assert (world.values, world.units[0].hold) == (["new", "newer", "old"], None)


def test_parts_all_come_from_the_copy_when_datasus_dies_between_them(world):
    world.give(world.datasus, {A: table("a2", 30), B: table("b2", 30)})
    world.give(world.copy, {A: table("a1", 3), B: table("b1", 3)})
    world.dies_at(B)
    report = world.run(VISITS)
    assert [file.state for file in report.files] == ["published"] * 2
    assert (world.values, "copy-lags" in codes(report)) == (["a1", "b1"], True)


def test_job_goes_on_at_the_copy_that_has_what_datasus_listed(world):
    years = [f"{FINAL}/DORR{year}.dbc" for year in (2020, 2021, 2022)]
    for server in (world.datasus, world.copy):
        world.give(server, dict.fromkeys(years, OLD))
    world.run()
    for server in (world.datasus, world.second):
        world.give(server, dict.fromkeys(years, NEW))
    world.dies_at(years[-1])
    report = world.run()
    assert world.values == ["new"]
    assert report.files[-1].attempts == 1, "the last unit waited for DATASUS again"


def test_copy_that_was_silent_once_is_tried_again_before_the_unit_fails(world):
    for server in (world.datasus, world.copy):
        world.give(server, {FILE: NEW})
    world.use(world.copy.url)
    world.copy.refuse("", "500 Starting up.")
    world.dies_at(FILE)
    world.run()
    assert world.files[0].fallback == world.copy.url


def test_change_at_datasus_is_finished_at_a_copy_over_http(world):
    world.give(world.datasus, {A: OLD, B: NEW})
    world.run(VISITS)
    with Nginx() as web:
        for server in (world.datasus, web):
            world.give(server, {A: table("a2", 30), B: table("b2", 30)})
        world.use(web.url)
        world.dies_at(B)
        world.run(VISITS)
    assert (world.values, {file.fallback for file in world.files}) == (["a2", "b2"], {web.url})


def test_server_that_cuts_every_transfer_gives_way_to_a_copy(world):
    for server in (world.datasus, world.copy):
        world.give(server, {FILE: NEW})
    world.datasus.always(f"/{ROOT}/{FILE}", Fault(cut=20))
    assert "from-copy" in codes(world.run())
    assert world.files[0].fallback == world.copy.url


def test_change_that_no_copy_has_fails_the_unit_and_keeps_the_lake(world):
    for server in (world.datasus, world.copy):
        world.give(server, {FILE: OLD})
    world.run()
    world.give(world.datasus, {FILE: NEW})
    world.dies_at(FILE)
    (file,) = world.run(state="failed").files
    assert (file.transient, "No copy has" in file.error, world.values) == (True, True, ["old"])


def test_copy_that_fails_a_file_gives_way_to_the_next(world):
    for server in (world.copy, world.second):
        world.give(server, {FILE: NEW})
    world.copy.always(f"/{ROOT}/{FILE}", Fault(cut=0))
    world.down()
    world.run()
    assert world.files[0].fallback == world.second.url


def test_kit_is_listed_at_a_copy(world):
    world.give(world.copy, {"SIHSUS/200801_/Auxiliar/TAB_SIH.zip": b"kit"})
    world.down()
    (file,) = world.run("datasus:kit/sih", dry_run=True).files
    assert (file.state, file.source.startswith(world.copy.url)) == ("planned", True)


def test_restricted_job_may_not_reach_a_private_copy(world, monkeypatch):
    world.give(world.copy, {FILE: NEW})
    closed = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("INGEST_DATASUS_URL", f"ftp://{closed}")
    monkeypatch.setenv("INGEST_ALLOWED_HOSTS", closed)
    (file,) = world.run(state="failed", restricted=True).files
    assert ("private address" in file.error, world.copy.connections) == (True, 0)


def test_load_reads_a_copy_and_the_lake_together(world):
    world.give(world.datasus, {FILE: OLD})
    world.run(dataset="sim/do")
    world.give(world.copy, {f"{FINAL}/DORR2021.dbc": NEW})
    world.down()
    with pytest.warns(UserWarning, match="copy"):
        rows = ingest.load(f"{DEATHS}&year=2020,2021", to=world.lake).fetchall()
    assert len(rows) == 21
