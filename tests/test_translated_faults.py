"""What real faults leave in reports and lakes reads as Portuguese, with no English left."""

import gzip
import re
import socket

import pytest

from ingest import IngestError, Lake
from ingest.core.translation import read_catalogue, translate
from tests.mirror.conftest import Nights
from tests.mirror.files import PHP_ERROR, csv, zipped
from tests.support.origins.base import Fault, put
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import HttpOrigin

# Commands, options, addresses, names with a mark inside, and a file's own HTML.
KEPT = re.compile(r"`[^`]*`|--[\w-]+( [a-z]+\b(?=[.;,]))?|\S*\w[./_:-]+\w\S*|<br.*>")


@pytest.fixture(scope="module")
def english():
    """The words that only the English side of the catalogue has, and its commonest ones."""
    sides = zip(*((it.id, it.string) for it in read_catalogue() if it.id != it.string), strict=True)
    ours, theirs = (set(re.findall(r"\w+", " ".join(side).lower())) for side in sides)
    return ours - theirs | {"the", "is", "it", "to", "of", "not", "row", "rows", "line", "file"}


def said_in(report):
    parts = [report, *report.files]
    findings = [finding for part in parts for finding in part.findings]
    texts = [part.error for part in parts]
    texts += [text for it in findings for text in (it.cause, it.remedy, it.text)]
    return [text for text in texts if text]


def left_in_english(texts, english):
    shown = {translate(text, "pt") for text in texts}
    words = {it: english & set(re.findall(r"\w+", KEPT.sub("", it).lower())) for it in shown}
    return "\n".join(f"{words[it]} in {it}" for it in shown if words[it])


def test_english_is_noticed(english):
    assert left_in_english(["The moon is full tonight."], english)


def test_odd_and_broken_files_over_two_nights(tmp_path, english):
    nights = Nights(tmp_path)
    files = {
        "a.csv": csv(1500),
        "b.csv": csv(30, start=2000),
        "c.zip": zipped(um=csv(5, start=3000), dois=csv(5, "uf,ano")),
        "d.csv": csv(40, start=4000) + PHP_ERROR,
        "e.csv": b"<html><body>Erro</body></html>",
        "f.zip": zipped(um=csv(500))[:300],
        "g.csv.gz": gzip.compress(csv(500))[:-20],
        "h.csv": b"Casos por UF\n\nuf;n\nRR;1\nAC;2\nAM;3\nTotal;6\nFonte: SINAN\n",
        "i.csv": b'uf,nome\nRR,"Boa Vista\nAC,Rio Branco\n',
        "j.csv": csv(50, start=5000) + b"1,2,3,4,5\n",
        "k.csv": "uf,uf,\nRR,Caracaraí,1\nAC,Feijó,2\n".encode("latin-1"),
        "l.json": b'{"total": 90, "itens": [{"uf": "RR"}], "next": "/2"}',
        "m.csv": b"%PDF-1.4\n\0\0",
        "n.csv": b"",
        "o.dbc": b"\x03\x01\x02",
    }
    first = nights.run(files)
    second = nights.run(files | {"a.csv": csv(10), "b.csv": csv(30, "id,uf", start=2000)})
    texts = said_in(first) + said_in(second) + said_in(nights.run({"p.csv": csv(3, start=6000)}))
    assert second.counts["held"] > 1 < second.counts["failed"]
    assert not (left := left_in_english(texts, english)), left


@pytest.mark.parametrize("server", [HttpOrigin, FtpOrigin])
def test_failed_transfers(tmp_path, english, server):
    faults = {
        "a.csv": Fault(cut=100),
        "b.csv": Fault(cut=100, framing="chunked", ending=None),
        "c.csv": Fault(status=503 if server is HttpOrigin else 450),
        "d.csv": Fault(status=403 if server is HttpOrigin else 550),
    }
    nights = Nights(tmp_path)
    with server(nights.origin) as origin:
        for name, fault in faults.items():
            put(nights.origin, name, csv(500))
            origin.always(f"/{name}", fault)
        report = nights.run(source=[f"{origin.url}/{name}" for name in faults])
    assert report.counts["failed"] == len(faults)
    # The server's own words stay.
    texts = [re.sub(r"(HTTP \d+|'\d{3})[^.']*", r"\1", text) for text in said_in(report)]
    assert not (left := left_in_english(texts, english)), left


@pytest.mark.posix  # The system words its own errors.
def test_sources_and_pushes_that_fail(tmp_path, english):
    nights = Nights(tmp_path)
    nights.run({"a.csv": csv(5)})
    put(tmp_path / "outra", "a.txt", b"")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        sources = [f"http://{address}/a.csv", f"ftp://{address}/", f"{tmp_path}/nada.csv"]
        texts = said_in(nights.run(source=sources))
        assert len(texts) >= len(sources)
        folders = [f"delta+{tmp_path}/{name}" for name in ("outra", "lake/x")]
        for target in (f"postgresql://ana@{address}/x", *folders):
            with pytest.raises(IngestError) as error:
                Lake(nights.location).push("d", target)
            texts.append(str(error.value))
    assert not (left := left_in_english(texts, english)), left
