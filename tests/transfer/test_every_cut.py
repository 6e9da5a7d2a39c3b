"""Each format is cut at every byte, under each framing, by an origin that tells nothing more.

The replies come from memory, since there are tens of thousands. A seeded sample of them also goes
over HTTP, and must end the same way.
"""

import bz2
import gzip
import json
import lzma
import random
import tempfile
import zipfile
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.core.errors import FormatError, TransientError
from ingest.core.findings import doubts
from ingest.core.model import PortalLink
from ingest.core.options import JobOptions
from ingest.formats.conversion import Input, convert_files
from ingest.formats.registry import FORMATS
from ingest.mirror.download_checks import checks_for
from ingest.transfer.proof import Prover
from ingest.transfer.transport import Body, RequestContext
from ingest.transfer.writer import Writer
from tests.formats import files
from tests.support.builders import make_dbc, make_dbf, make_zip
from tests.support.origins.http import Fault
from tests.transfer.rig import ANYWHERE, remote

FRAMINGS = ("length", "proxied", "close")
NUMBERS = random.Random(7)
HEADER = ["id", "city", "cases"]
ROWS = [[str(n), NUMBERS.choice(["Una", "Sé"]), str(NUMBERS.randrange(10**n))] for n in range(1, 7)]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = [f"{','.join(row)}\n".encode() for row in [HEADER, *ROWS]]
CSV, HALVES = b"".join(LINES), (b"".join(LINES[:4]), b"".join(LINES[4:]))
JSON_LINES = b"".join(f"{json.dumps(record)}\n".encode() for record in RECORDS[:3])
FIELDS = [(name, "C", 6) for name in HEADER]
TWO = {"a.csv": HALVES[0], "b.csv": CSV}


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def stored(members):
    return make_zip(members, zipfile.ZIP_STORED)


def lean_xlsx():
    parts = files.parts_of(files.xlsx(a=[HEADER, *ROWS]))
    spare = ("theme", "styles", "docProps")
    return make_zip({name: it for name, it in parts.items() if not any(s in name for s in spare)})


def marked(row, cell):
    return "".join(f"<{row}>{''.join(map(cell.format, each))}</{row}>" for each in [HEADER, *ROWS])


def xml_workbook():
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    rows = marked("Row", '<Cell><Data ss:Type="String">{}</Data></Cell>')
    return (
        f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">'
        f'<Worksheet ss:Name="a"><Table>{rows}</Table></Worksheet></Workbook>'
    ).encode()


# No cut of these can be read, or it loses only padding.
SELF_ENDING = {
    "a.dbf": lambda: make_dbf(FIELDS, ROWS),
    "a.dbc": lambda: make_dbc(FIELDS, ROWS),
    "a.parquet": lambda: files.parquet(pa.table({"id": [1, 2]}), store_schema=False),
    "a.json": lambda: json.dumps({"rows": RECORDS[:3]}, indent=1).encode(),
    "a.xls": lambda: files.xls(a=[HEADER, *ROWS]),
    "a.xlsx": lean_xlsx,
    "a.xlsb": lambda: files.xlsb(a=[HEADER, *ROWS]),
    "a.ods": lambda: files.ods(a=[HEADER, *ROWS]),
    "a.zip": lambda: make_zip(TWO),
    "a.7z": lambda: files.seven_zip(TWO),
    "a.tar": lambda: files.tar(TWO, "-b1"),
    "a.gzip": lambda: gzip.compress(CSV),
    "a.bzip2": lambda: bz2.compress(CSV),
    "a.xz": lambda: lzma.compress(CSV),
    "a.zstd": lambda: zstd(CSV),
    "zips.zip": lambda: stored({f"{n}.zip": stored({"a.csv": CSV}) for n in "ab"}),
    "workbook.zip": lambda: stored({"a.xlsb": files.xlsb(a=[HEADER, *ROWS]), "b.csv": CSV}),
    "zip.7z": lambda: files.seven_zip({"a.zip": stored(TWO)}, "-mx0"),
    "zip.tar.gz": lambda: gzip.compress(files.tar({"a.zip": stored(TWO), "c.csv": CSV})),
    "streams.tar.gz": lambda: in_streams(gzip.compress, files.tar(TWO, "-b1"), 1024),
    "streams.dbf.xz": lambda: in_streams(lzma.compress, make_dbf(FIELDS, ROWS), 129 + 19),
}


def in_streams(compress, content, size):
    return b"".join(compress(content[at : at + size]) for at in range(0, len(content), size))


def joined(compress):
    """Three streams. The first ends with a line, and the second within a row."""
    first, *others = map(compress, [HALVES[0], HALVES[1][:3], HALVES[1][3:]])
    return first + b"".join(others), lambda cut: cut == first


def after_a_json_line(cut):
    return cut.endswith((b"\n", b"}"))


def at_the_end_of_a_record(cut):
    return cut.endswith(b"\n") or len(cut) % 6 == 5


def at_a_line_end_or_in_the_last_cell(cut):
    cells = cut.rpartition(b"\n")[2].count(b",") + 1
    return cut.endswith(b"\n") or cells == len(HEADER)


def within_the_first_tag(cut):
    """It reads as a header with no rows, which the review holds."""
    return b">" not in cut


# Some cuts of these are valid files. The function says which, as docs/transfers.md does.
OPEN_ENDED = {
    "a.csv": (CSV, at_a_line_end_or_in_the_last_cell),
    "a.jsonl": (JSON_LINES, after_a_json_line),
    "a.fixed": (b"01Una\n02Ita\n03Uba\n", at_the_end_of_a_record),
    "html.xls": (f"<table>{marked('tr', '<td>{}</td>')}</table>".encode(), within_the_first_tag),
    "a.xml2003": (xml_workbook(), within_the_first_tag),
    "streams.csv.gz": joined(gzip.compress),
    "streams.csv.bz2": joined(bz2.compress),
    "streams.csv.xz": joined(lzma.compress),
    "streams.csv.zst": joined(zstd),
}


class Replies:
    """A transport whose every reply brings `content`. It knows no size when asked."""

    def __init__(self, content, framing, size):
        self.content = content
        self.size = size if framing == "length" else None
        self.has_end_mark = framing == "proxied"

    def stat(self, file, context):
        return file

    def body(self):
        proof = self.size and "length"
        return Body(iter([self.content]), self.size, proof, has_end_mark=self.has_end_mark)

    def open(self, file, context):
        return nullcontext(self.body())


class Trial:
    """One file, put through the writer, the prover and the converter as a worker would."""

    def __init__(self, writer, name, whole):
        self.writer, self.name, self.whole = writer, name, whole
        self.options = JobOptions(layout="code,1,2\ncity,3,3" if name == "a.fixed" else None)
        self.file = remote(name)
        self.sized = remote(name, portal=PortalLink(url="", size=len(whole)))
        checks = checks_for(self.file, self.options, None, {})
        ending = cache(lambda _size: checks.ending_of(writer.path))
        self.checks = replace(checks, ending_of=lambda _: ending(writer.size))
        self.tables = cache(self._tables)

    def prove(self, framing, first, second, file=None):
        """The proof of two replies, or None if the download is refused or in doubt."""
        body = Replies(first, framing, len(self.whole)).body()
        again, context = Replies(second, framing, len(self.whole)), RequestContext(ANYWHERE)
        facts = (self.writer, file or self.file, again, context, self.checks)
        try:
            # With no length the writer only copies, and it may hold these bytes already.
            if body.size or self.writer.size != len(first):
                self.writer.clear()
                self.writer.write(body, lambda *_: None)
            if body.proof:
                return body.proof
            proof, findings = Prover(*facts, has_end_mark=body.has_end_mark).prove()
        except TransientError:
            return None
        return None if doubts(findings) else proof

    def _tables(self, content):
        """What conversion would publish, or None."""
        with tempfile.TemporaryDirectory(dir=self.writer.directory) as folder:
            (path := Path(folder, "download")).write_bytes(content)
            try:
                done = convert_files([Input(path, self.name)], Path(folder), self.options)
            except FormatError:
                return None
            return [pq.read_table(output.path).to_pylist() for output in done.outputs]


@pytest.fixture(params=[*SELF_ENDING, *OPEN_ENDED])
def trial(request, tmp_path):
    name = request.param
    whole = OPEN_ENDED[name][0] if name in OPEN_ENDED else SELF_ENDING[name]()
    with closing(Writer(tmp_path, name)) as writer:
        yield Trial(writer, name, whole)


def test_every_format_is_among_the_files():
    covered = {word for name in [*SELF_ENDING, *OPEN_ENDED] for word in name.split(".")}
    built_in = [line for line in FORMATS.describe() if line.package == "ingest"]
    # DATASUS's code tables are ZIP, DBF or CSV files, and are proved as those.
    assert covered >= {line.name for line in built_in if ".datasus." not in line.target}


def test_only_the_whole_file_is_published(trial):
    whole = trial.whole
    _, is_valid_too = OPEN_ENDED.get(trial.name, (whole, lambda *_: False))
    assert all(trial.tables(whole))
    assert all(trial.prove(framing, whole, whole) for framing in FRAMINGS)
    for size, framing in product(range(len(whole)), FRAMINGS):
        cut = whole[:size]
        # The worst origin, which cuts every reply at the same byte.
        if proof := trial.prove(framing, cut, cut):
            assert proof == "twice", (size, framing)
            # A second download that ends elsewhere refuses it, and so does the portal's size.
            assert not trial.prove(framing, cut, whole), (size, framing)
            assert not trial.prove(framing, cut, cut, trial.sized), (size, framing)
            if trial.tables(cut) not in (None, trial.tables(whole)):
                assert is_valid_too(cut), (size, framing)


def test_cuts_end_the_same_way_over_http(trial, rig, http):
    http.without = {"HEAD", "Range"}
    whole, numbers = trial.whole, random.Random(trial.name)
    for cut, framing in product([None, *numbers.sample(range(len(whole)), 2)], FRAMINGS):
        http.always(f"/{trial.name}", Fault(body=whole, cut=cut, framing=framing))
        try:
            proof = rig.fetch(f"{http.url}/{trial.name}", job=trial.options).file.proof
        except TransientError:
            proof = None
        assert proof == trial.prove(framing, whole[:cut], whole[:cut]), (cut, framing)
