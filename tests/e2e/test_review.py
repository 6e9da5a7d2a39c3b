"""The review, and the record of failures, as a user of `ingest run` meets them."""

import shlex

import pyarrow.parquet as pq

from ingest import Lake
from ingest.lake.reports.coverage import coverage
from tests.mirror.files import PHP_ERROR, csv, zipped
from tests.support.fleet import ingest
from tests.support.origins.http import Fault, HttpOrigin, put

GOOD = {
    "json.csv": csv(50),
    "trace.csv": csv(51),
    "set.zip": zipped(a=csv(52), b=csv(53)),
    "corrupt.zip": zipped(a=csv(54)),
    "private.csv": csv(55),
    "word.csv": csv(57),
    "header.csv": csv(58),
    "cut_trace.csv": csv(59),
}
# Sent with no length, these also look like cut files.
UNSIZED = {
    "word.csv": b"Unauthorized",
    "header.csv": csv(0).rstrip(),
    "cut_trace.csv": csv(40) + b"Fatal error: Allowed memory size exhausted",
}
BAD = {
    "json.csv": b'{"success": false}',
    "trace.csv": csv(40) + PHP_ERROR,
    "set.zip": zipped(a=csv(60), b=b"<html>Erro</html>"),
    "corrupt.zip": GOOD["corrupt.zip"][:100],
    "private.csv": csv(55),
    "new.csv": csv(56),
    "never.csv": None,
    **UNSIZED,
}


def tables(lake):
    return {path.name: pq.read_table(path).to_pydict() for path in lake.rglob("*.parquet")}


def test_bad_nights_leave_the_data_alone_and_show_until_they_are_mended(tmp_path):
    lake = tmp_path / "lake"
    with HttpOrigin(tmp_path / "origin") as origin:

        def night(day, files, *flags, status):
            for name, body in files.items():
                if body is not None:
                    put(origin.folder, name, body, mtime=1_700_000_000 + day * 86400)
            origin.log.clear()
            urls = [f"{origin.url}/{name}" for name in files]
            command = ["run", *urls, "--to", lake, "--dataset", "d", "--json", *flags]
            return ingest(*command, status=status).files

        first = night(0, GOOD, "--drop-columns", "cpf", status=0)
        assert [file["warnings"] for file in first.values()] == [[]] * len(GOOD)
        before = tables(lake)

        failed = {"corrupt.zip", "never.csv"}
        for name in UNSIZED:
            origin.always(f"/{name}", Fault(framing="chunked"))
        for _ in range(2):
            files = night(1, BAD, status=1)
            assert {name: file["state"] for name, file in files.items()} == {
                name: "failed" if name in failed else "held" for name in BAD
            }
        # A hold keeps the bytes that two downloads agree on. The others have no proof to keep.
        unproven = UNSIZED.keys() - {"cut_trace.csv"}
        assert {one.path[1:] for one in origin.log if one.verb == "GET"} == failed | unproven
        assert tables(lake) == before
        assert "ends in a PHP error" in files["trace.csv"]["error"]
        assert all(files[name]["findings"][0]["level"] == "doubt" for name in BAD)
        assert "--restore-columns" in files["new.csv"]["error"]
        (report,) = coverage(str(lake))
        assert {one.name: one.reason for one in report.failed} == {
            name.partition(".")[0]: files[name]["error"] for name in failed
        }

        mended = GOOD | {"set.zip": zipped(a=csv(60)), "new.csv": csv(56), "never.csv": csv(61)}
        files = night(2, mended, "--drop-columns", "cpf", status=1)
        assert ingest("coverage", lake, "--check", status=1).stdout.count("ingest accept") == 1
        ingest(*shlex.split(files["set.zip"]["error"].split("`")[1])[1:], status=0)
    ingest("coverage", lake, "--check", status=0)
    assert Lake(lake).sql("select count(*) from d where _table = 'a'").fetchall() == [(60,)]
