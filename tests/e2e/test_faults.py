"""What each fault of an origin gets, through the real command.

Starting it costs seconds, so one job meets every fault and each test reads its own file's result.
That job runs once in one process, and once on a worker of the service.
"""

import csv
import gzip
import hashlib
import io
import random
import time
from contextlib import ExitStack
from datetime import date
from decimal import Decimal
from functools import cache
from types import SimpleNamespace

import dbfread
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.builders import make_dbc, make_zip
from tests.support.fleet import Fleet, ingest
from tests.support.origins.base import LONG_AGO, Fault, put
from tests.support.origins.ftp import FULL, FtpOrigin
from tests.support.origins.http import HttpOrigin
from tests.support.servers.redis import RedisServer


def table(seed):
    numbers = random.Random(seed)
    return b"id,value\n" + b"".join(b"%05d,%09d\n" % (n, numbers.randrange(10**9)) for n in ROWS)


ROWS = range(2000)
CSV, NEWER_CSV = table(1), table(2)
DBC = make_dbc([("ID", "N", 5)], [(n,) for n in range(100)])
ZIP = make_zip({"a.csv": CSV})
PAGE = Fault(body=b"<!DOCTYPE html><html><body>Back soon</body></html>")

# Each of these meets its fault once, and is sound afterwards.
HTTP_FAULTS = {
    "short_body": Fault(cut=500),
    "cut_chunked": Fault(cut=500, framing="chunked"),
    "cut_gzip": Fault(body=gzip.compress(CSV)[:500], headers={"Content-Encoding": "gzip"}),
    "stall": Fault(stall=500),
    "trickle": Fault(rate=10),
    "status_500": Fault(status=500),
    "status_503": Fault(status=503),
    "status_408": Fault(status=408),
    "no_length": Fault(cut=500, framing="close"),
    "page_once": PAGE,
}
FTP_FAULTS = {
    "cut_but_226": Fault(cut=20_000),
    "cut_with_426": Fault(cut=20_000, ending="426 Connection closed."),
    "hung_up": Fault(cut=20_000, ending=None),
    "silent_retr": Fault(stall=0),
}
LINE_ENDS = [at + 1 for at, byte in enumerate(CSV) if byte == ord("\n")]
NO_LENGTH = {
    "no_length_cut.zip": (ZIP, [100] * 30),
    "no_length_cut.dbc": (DBC, [100] * 30),
    "no_length_cut.csv": (CSV, [LINE_ENDS[9] - 13] * 30),
    "no_length_moving.csv": (CSV, LINE_ENDS[9:39]),
}
CORRUPT = {"corrupt.dbc": DBC, "corrupt.zip": ZIP}
PERMANENT = [401, 403, 404]


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def serve(origin, name, content, *faults):
    put(origin.folder, name, content)
    origin.script(f"/{name}", *faults)
    return f"{origin.url}/{name}"


def http_sources(http, bare, asked_at):
    yield from (serve(http, f"{name}.csv", CSV, fault) for name, fault in HTTP_FAULTS.items())
    yield from (serve(http, f"{code}.csv", CSV, Fault(status=code)) for code in PERMANENT)
    yield from (serve(http, name, flipped(content)) for name, content in CORRUPT.items())
    yield serve(http, "page_always.csv", CSV, *[PAGE] * 9)
    yield serve(http, "slow.csv", CSV, Fault(rate=len(CSV) / 5))

    def note():
        asked_at.append(time.monotonic())

    wait = Fault(status=429, headers={"Retry-After": "2"}, before=note)
    yield serve(http, "status_429.csv", CSV, wait, Fault(before=note))
    for name, (content, cuts) in NO_LENGTH.items():
        yield serve(bare, name, content, *(Fault(cut=cut, framing="close") for cut in cuts))
    yield serve(bare, "no_length_whole.csv", CSV, *[Fault(framing="close")] * 9)


def ftp_sources(ftp, deaf, moody):
    for name, fault in FTP_FAULTS.items():
        serve(ftp, f"{name}.csv", CSV, fault)
    rewrite = Fault(
        cut=20_000, after=lambda: put(ftp.folder, "changed.csv", NEWER_CSV, LONG_AGO + 9)
    )
    serve(ftp, "changed.csv", CSV, rewrite)
    serve(ftp, "denied.csv", CSV, Fault(status=550))
    yield f"{ftp.url}/*.csv"
    yield serve(deaf, "rest_ignored.csv", CSV, Fault(cut=20_000))
    moody.refuse("PASS", FULL)
    moody.refuse("CWD", "550 Access is denied.")
    moody.refuse("RETR", "421 Service not available.")
    serve(moody, "dir/moody.csv", CSV)
    yield f"{moody.url}/dir/"


@pytest.fixture(scope="module", params=["in one process", "on the fleet"])
def night(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("night")
    lake, scratch, asked_at = root / "lake", root / "scratch", []
    env = {
        "INGEST_SCRATCH_DIR": scratch,
        "INGEST_MAX_RETRIES": 3,
        "INGEST_MAX_RETRY_DELAY": 0.1,
        "INGEST_READ_TIMEOUT": 3,
    }
    with ExitStack() as stack:
        http, bare, ftp, deaf, moody = map(
            stack.enter_context,
            [
                HttpOrigin(root / "http"),
                HttpOrigin(root / "bare", without=["HEAD", "Range"]),
                FtpOrigin(root / "ftp"),
                FtpOrigin(root / "deaf", ignore_rest=True, style="unix"),
                FtpOrigin(root / "moody", style="mlsd"),
            ],
        )
        sources = [*http_sources(http, bare, asked_at), *ftp_sources(ftp, deaf, moody)]
        command = ["run"]
        if request.param == "on the fleet":
            request.getfixturevalue("needs_redis")
            redis = stack.enter_context(RedisServer(tmp_path_factory.mktemp("redis")))
            fleet = stack.enter_context(Fleet(root, redis.url, env))
            fleet.worker(concurrency=8, env=env)
            command, env = ["submit", "--wait"], fleet.env

        def mirror(sources, status):
            return ingest(*command, *sources, "--to", lake, "--json", env=env, status=status).files

        yield SimpleNamespace(
            files=mirror(sources, 1),
            mirror=mirror,
            lake=lake,
            scratch=scratch,
            http=http,
            ftp=ftp,
            asked_at=asked_at,
        )


def assert_published(night, name, content=CSV, attempts=2):
    file = night.files[f"{name}.csv"]
    assert (file["state"], file["sha256"]) == ("published", sha256(content)), file
    assert attempts in (None, file["attempts"])
    (key,) = file["outputs"]
    expected = list(csv.DictReader(io.StringIO(content.decode())))
    assert pq.read_table(night.lake / key).to_pylist() == expected


def assert_failed(night, name, attempts, cause):
    file = night.files[name]
    assert (file["state"], file["attempts"], file["outputs"]) == ("failed", attempts, []), file
    assert name in file["error"]
    assert cause in file["error"]


@pytest.mark.parametrize("name", [*HTTP_FAULTS, *FTP_FAULTS, "rest_ignored"])
def test_passing_fault_costs_one_retry_and_every_row_arrives(night, name):
    assert_published(night, name)


def test_retry_after_is_honoured_beyond_the_longest_backoff(night):
    assert_published(night, "status_429")
    assert night.asked_at[1] - night.asked_at[0] >= 2


def test_slow_transfer_that_never_pauses_is_not_retried(night):
    assert_published(night, "slow", attempts=1)


def test_full_server_refused_folder_and_421_are_outlasted(night):
    assert_published(night, "moody", attempts=None)


def test_cut_ftp_transfers_resume_unless_the_file_changed(night):
    assert night.ftp.requests("REST") == ["15000"] * 3
    assert_published(night, "changed", NEWER_CSV)


@pytest.mark.parametrize("name", NO_LENGTH)
def test_cut_body_with_no_length_is_never_published(night, name):
    assert_failed(night, name, 4, "gave no length")


def test_whole_body_with_no_length_is_published_with_a_note(night):
    assert_published(night, "no_length_whole", attempts=1)
    assert "two downloads were equal" in night.files["no_length_whole.csv"]["warnings"][0]


def test_html_page_is_retried_and_then_named(night):
    assert_failed(night, "page_always.csv", 4, "HTML page")


@pytest.mark.parametrize("code", PERMANENT)
def test_http_refusal_fails_at_once(night, code):
    assert_failed(night, f"{code}.csv", 1, f"HTTP {code}")


def test_ftp_refusal_fails_at_once(night):
    assert_failed(night, "denied.csv", 1, "550")


def test_conversion_never_starts_after_a_failure(night):
    """Converting is the only way into the lake, and 500 bytes of a CSV would convert."""
    published = [file for file in night.files.values() if file["state"] == "published"]
    in_lake = {str(path.relative_to(night.lake)) for path in night.lake.rglob("*.parquet")}
    assert in_lake == {key for file in published for key in file["outputs"]}
    originals = {sha256(p.read_bytes()) for p in night.lake.glob("_ingest/raw/**/*") if p.is_file()}
    assert originals == {sha256(CSV), sha256(NEWER_CSV)}
    assert [night.files[name]["sha256"] for name in NO_LENGTH] == [None] * len(NO_LENGTH)


def test_nothing_is_left_in_scratch(night):
    """A live worker keeps only the folder that is its lock."""
    assert [*night.scratch.glob("[!.]*"), *night.scratch.glob("*/*")] == []


def test_corrupt_file_fails_by_name_and_is_not_reused(night, tmp_path):
    for name in CORRUPT:
        assert_failed(night, name, 1, name)
    # The same size and time: only a fresh download can tell that they were mended.
    sources = [serve(night.http, name, content) for name, content in CORRUPT.items()]
    files = night.mirror(sources, 0)
    assert {name: file["rows"] for name, file in files.items()} == {
        "corrupt.dbc": 100,
        "corrupt.zip": len(ROWS),
    }


def test_silent_server_fails_naming_both_causes(tmp_path):
    env = {"INGEST_READ_TIMEOUT": 0.5, "INGEST_MAX_RETRIES": 1}
    with HttpOrigin(tmp_path) as silent:  # An HTTP server never speaks first.
        result = ingest(
            "run", f"ftp://{silent.address}/", "--to", tmp_path / "lake", env=env, status=1
        )
    output = " ".join((result.stdout + result.stderr).split())
    assert "server is down" in output
    assert "outside Brazil" in output


def test_missing_bucket_exits_2_before_any_download(seaweedfs, tmp_path):
    with HttpOrigin(tmp_path) as http:
        source = serve(http, "a.csv", CSV)
        result = ingest("run", source, "--to", "s3://absent", env=seaweedfs.env, status=2)
    assert "absent" in result.stderr
    assert "create" in result.stderr.lower()
    assert http.log == []


def expected_cell(kind, raw):
    try:
        text = raw.decode().rstrip(" \0")
    except UnicodeDecodeError:
        text = raw.decode("cp1252").rstrip(" \0")
    parse = {"C": str, "N": Decimal, "F": float, "D": date.fromisoformat}[kind]
    return parse(text) if text else None


def expected_columns(dbc, folder):
    """Decompressed by datasus-dbc and laid out by dbfread, which share no code with ours."""
    dbf = bytearray(pytest.importorskip("datasus_dbc").decompress_bytes(dbc.read_bytes()))
    dbf[int.from_bytes(dbf[8:10], "little") - 1] = 0x0D  # dbfread needs the header's terminator.
    layout = dbfread.DBF(put(folder, "layout.dbf", dbf[:0x10000]), raw=True)
    shape = [("deleted", "S1"), *((field.name, f"S{field.length}") for field in layout.fields)]
    records = np.frombuffer(dbf, shape, layout.header.numrecords, layout.header.headerlen)
    records = records[records["deleted"] != b"*"]
    for field in layout.fields:
        read = cache(lambda raw, kind=field.type: expected_cell(kind, raw))
        yield field.name, list(map(read, records[field.name].tolist()))


def test_real_files_reach_s3_cell_for_cell_from_a_server_that_drops(samples, seaweedfs, tmp_path):
    originals = sorted((samples / "dbc").iterdir())
    bucket = seaweedfs.new_bucket()
    with FtpOrigin(samples / "dbc", max_clients=3) as ftp:
        for dbc in originals:
            third = dbc.stat().st_size // 3
            ftp.script(f"/{dbc.name}", Fault(cut=third), Fault(cut=third, ending=None))
        arguments = ("run", f"{ftp.url}/", "--to", f"s3://{bucket}", "--json")
        files = ingest(*arguments, env=seaweedfs.env, status=0).files
    assert sorted(files) == [dbc.name for dbc in originals]
    for dbc in originals:
        file = files[dbc.name]
        assert (file["sha256"], file["attempts"] >= 3) == (sha256(dbc.read_bytes()), True)
        found = pq.read_table(pa.BufferReader(seaweedfs.read(bucket, *file["outputs"])))
        # A dataset spells a column in one case, though its files may differ.
        found = found.rename_columns([name.lower() for name in found.column_names])
        names = []
        for name, cells in expected_columns(dbc, tmp_path):
            names.append(name.lower())
            is_equal = found[names[-1]].to_pylist() == cells  # Apart, so a failure shows no rows.
            assert is_equal, f"{dbc.name}: column {name} differs"
        assert found.column_names == names
