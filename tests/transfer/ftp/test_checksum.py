"""A listed DBC is proved by its listed size and its own checksum, in two commands."""

import random

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.options import JobOptions
from tests.support.builders import make_dbc, make_dbf
from tests.support.origins.base import LONG_AGO, Fault, put
from tests.transfer.rig import listed

FIELDS = [("NAME", "C", 20)]
ROWS = [(random.Random(number).randbytes(10).hex(),) for number in range(1000)]
DBC = make_dbc(FIELDS, ROWS)
CUT = len(DBC) // 2
WATCHED = ["SIZE", "MDTM", "PASV", "RETR", "SIZE", "MDTM"]
# The same size, and the same bytes in the middle: no overlap tells the two apart.
RENAMED = make_dbc([("NOME", "C", 20)], ROWS, end=b" ")


def without_checksum(dbc):
    return dbc[:65] + bytes(4) + dbc[69:]


@pytest.fixture
def listing(rig, ftp, folder):
    """Publish a file and list it. Returns what makes one attempt at it, as a worker would."""

    def publish(content=DBC, name="a.dbc"):
        put(folder, name, content)
        (entry,) = rig.list(ftp.url)
        ftp.log.clear()
        return lambda: rig.download(listed(entry), job=JobOptions())

    return publish


def verbs(ftp):
    return [request.verb for request in ftp.log]


@pytest.mark.parametrize("name", ["a.dbc", "A.DBC"])
def test_listed_dbc_costs_two_commands(ftp, listing, name):
    assert listing(name=name)() == DBC
    assert verbs(ftp) == ["PASV", "RETR"]


def test_every_real_dbc_costs_two_commands(rig, ftp, samples):
    ftp.folder = samples / "dbc"
    entries = rig.list(ftp.url)
    ftp.log.clear()
    for entry in entries:
        rig.fetch(listed(entry), job=JobOptions())
    assert verbs(ftp) == ["PASV", "RETR"] * len(entries)


def test_file_of_another_format_is_watched(ftp, listing):
    listing(b"a,b\n", "a.csv")()
    assert verbs(ftp) == WATCHED


@pytest.mark.parametrize(
    "content",
    [without_checksum(DBC), make_dbf(FIELDS, ROWS), DBC[:CUT], b"a,b\n" * 99, bytes(99)],
    ids=["no checksum", "a DBF", "corrupt", "a CSV", "zeros"],
)
def test_file_that_its_checksum_does_not_prove_is_fetched_again_and_watched(ftp, listing, content):
    assert listing(content)() == content
    assert [verb for verb in verbs(ftp) if verb in WATCHED] == ["PASV", "RETR", *WATCHED]


@pytest.mark.parametrize("rows", [ROWS[:10], ROWS * 2], ids=["shorter", "longer"])
def test_file_replaced_since_the_listing_costs_no_attempt(listing, folder, rows):
    download, newer = listing(), make_dbc(FIELDS, rows)
    put(folder, "a.dbc", newer, LONG_AGO + 1)
    assert download() == newer


@pytest.mark.parametrize("form", [bytes, without_checksum])
def test_file_rewritten_during_the_transfer_is_never_spliced(ftp, listing, folder, form):
    download, newer = listing(form(DBC)), form(RENAMED)
    spliced = form(DBC)[:50] + newer[50:]
    ftp.script("/a.dbc", Fault(body=spliced, after=lambda: put(folder, "a.dbc", newer)))
    assert download() == newer


@pytest.mark.parametrize("ending", ["226 Done.", "426 Broken.", None])
def test_cut_transfer_is_resumed(ftp, listing, ending):
    download = listing()
    ftp.script("/a.dbc", Fault(cut=CUT, ending=ending))
    with pytest.raises(TransientError):
        download()
    assert download() == DBC
    assert (len(ftp.requests("RETR")), len(ftp.requests("REST"))) == (2, 1)


@pytest.mark.parametrize("cuts", [1, 2])
@pytest.mark.parametrize("form", [bytes, without_checksum])
def test_file_rewritten_before_a_resume_is_never_spliced(ftp, listing, folder, form, cuts):
    download = listing(form(DBC))
    ftp.script("/a.dbc", *[Fault(cut=CUT // 2)] * cuts)
    for _ in range(cuts):
        with pytest.raises(TransientError, match="transfer ended"):
            download()
        put(folder, "a.dbc", form(RENAMED), LONG_AGO + 1)
    assert download() == form(RENAMED)
    assert len(ftp.requests("REST")) == cuts


def test_partial_is_not_resumed_for_a_newer_listing(rig, ftp, listing, folder):
    """Its old head and the unchanged rest would make the old file, under the new time."""
    download, newer = listing(), make_dbc([("NOME", "C", 20)], ROWS)
    ftp.script("/a.dbc", Fault(cut=CUT))
    with pytest.raises(TransientError):
        download()
    put(folder, "a.dbc", newer, LONG_AGO + 60)
    assert rig.download(listed(*rig.list(ftp.url)), job=JobOptions()) == newer


def test_server_that_always_cuts_is_outlasted_with_no_checksum_too(ftp, listing):
    download = listing(without_checksum(DBC))
    ftp.always("/a.dbc", Fault(cut=len(DBC) * 3 // 4))
    for _ in range(2):
        with pytest.raises(TransientError):
            download()
    assert download() == without_checksum(DBC)


def test_error_after_the_last_byte_is_retried(ftp, listing):
    download = listing()
    ftp.script("/a.dbc", Fault(ending="451 Read error."))
    with pytest.raises(TransientError, match="451"):
        download()


def test_file_removed_since_the_listing_fails_at_once(rig, listing, folder):
    download = listing()
    (folder / "a.dbc").unlink()
    with pytest.raises(PermanentError, match="550"):
        download()
    assert rig.leftovers() == []
