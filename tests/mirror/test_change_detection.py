import hashlib

import pytest

from ingest.core.model import PortalLink, RemoteFile, Unit
from ingest.lake import writer
from tests.mirror.files import csv

UNIT = Unit(
    id="cases.csv", source="https://origin.test/cases.csv", dataset="d", name="cases", files=()
)


def test_a_held_file_is_not_fetched_again_until_it_changes(mirror):
    mirror.sync(csv(50))
    outcomes = [mirror.sync(body).outcome for body in (csv(0), csv(0), csv(0), csv(60))]
    assert (outcomes, mirror.downloads) == (["held", "held", "held", "published"], 3)


def test_a_hold_ends_when_the_origin_offers_the_published_file_again(mirror):
    mirror.sync(csv(50))
    mirror.sync(csv(0))
    assert (mirror.sync(csv(50)).outcome, mirror.downloads) == ("unchanged", 2)
    assert mirror.state().hold is None


def test_mended_options_end_a_hold(mirror):
    mirror.sync(csv(50), drop_columns=("cpf",))
    assert mirror.sync(csv(50)).outcome == "held"
    assert mirror.sync(csv(50), drop_columns=("cpf",)).outcome == "unchanged"
    assert mirror.state().hold is None
    assert mirror.sync(csv(30, start=9), drop_columns=("cpf",), max_shrink=0.1).outcome == "held"
    assert (
        mirror.sync(csv(30, start=9), drop_columns=("cpf",), max_shrink=0.5).outcome == "published"
    )


def test_a_hold_of_an_earlier_release_is_reviewed_again_to_keep_its_bytes(mirror):
    mirror.sync(csv(50))
    mirror.sync(csv(0))
    mirror.writer.hold(UNIT, [], None, mirror.state().hold.files)
    assert [mirror.sync(csv(0)).outcome for _ in range(2)] == ["held"] * 2
    assert (mirror.state().hold.kept, mirror.downloads) == (True, 3)


def test_a_file_proved_only_by_its_closing_chunk_is_fetched_once_more(mirror):
    commit = mirror.sync(csv(5), proof="chunked").published.commit
    assert [mirror.sync(csv(5), proof="twice").outcome for _ in range(2)] == ["unchanged"] * 2
    published = mirror.state().published
    assert (mirror.downloads, published.commit, published.files[0].proof) == (2, commit, "twice")


@pytest.mark.parametrize(
    ("stored", "listed", "downloads"),
    [
        ("https://h.test/São Paulo.csv", "https://h.test/S%C3%A3o%20Paulo.csv", 1),
        ("ftps://h.test:21/x.csv", "ftps://h.test/x.csv", 1),
        ("https://h.test/x.csv?X-Amz-Signature=abc123", "https://h.test/x.csv", 1),
        ("https://h.test/x.csv?year=2023", "https://h.test/x.csv?year=2024", 2),
    ],
)
def test_only_another_address_is_fetched_again_not_another_spelling(
    mirror, stored, listed, downloads
):
    mirror.sync(csv(5), url=stored)
    assert (mirror.sync(csv(5), url=listed).outcome, mirror.downloads) == ("unchanged", downloads)


def test_of_a_portals_link_only_the_size_and_hash_signal_a_change(mirror):
    def sync(**claims):
        link = PortalLink(url="https://portal.test", **claims)
        file = RemoteFile(
            url=UNIT.source, name="cases.csv", size=len(csv(5)), stamp="1", portal=link
        )
        mirror.sync(csv(5), listed={"files": (file,)})
        return mirror.downloads

    digest = hashlib.sha256(csv(5)).hexdigest()
    assert [sync(), sync(row_count_url="https://portal.test/count"), sync(hash=digest)] == [1, 1, 2]


MONTH = {"partitions": {"state": "AC", "year": "2024", "month": "1"}}
BROKEN = MONTH | {"error": "The link is broken."}


@pytest.mark.parametrize("was_published", [False, True])
@pytest.mark.parametrize("mended", [csv(5), csv(6)])
def test_a_failure_shows_in_coverage_until_it_is_mended(mirror, was_published, mended):
    if was_published:
        mirror.sync(csv(5), listed=MONTH)
    mirror.sync(csv(5), listed=BROKEN)
    (first,) = mirror.coverage().failed
    mirror.sync(csv(5), listed=MONTH | {"error": "Still broken."})
    report = mirror.coverage()
    assert [(one.reason, one.since) for one in report.failed] == [("Still broken.", first.since)]
    assert [(cell.status, cell.rows) for cell in report.cells] == [("failed", 5 * was_published)]
    mirror.sync(mended, listed=MONTH)
    assert (mirror.coverage().failed, mirror.coverage().cells[0].status) == ((), "published")


@pytest.mark.parametrize(
    "night",
    [
        lambda mirror: mirror.sync(b"%PDF-1.7"),
        lambda mirror: mirror.sync(b"", listed={"skip": "It is a page."}),
        lambda mirror: mirror.writer.mark_missing("d", "cases.csv"),
    ],
)
def test_a_failure_ends_when_there_is_nothing_left_to_publish(mirror, night):
    mirror.writer.mark_failed(UNIT, "It is corrupt.")
    night(mirror)
    assert mirror.coverage().failed == ()


def test_a_forced_run_of_the_same_file_ends_a_failure(mirror):
    mirror.sync(csv(5))
    mirror.writer.mark_failed(UNIT, "The server is down.")
    mirror.sync(csv(5), force=True)
    assert mirror.coverage().failed == ()


def test_a_failure_keeps_no_signature_and_a_dry_run_records_none(mirror):
    mirror.sync(csv(5), listed=BROKEN, dry_run=True)
    assert mirror.writer.dataset_state("d") == {}
    mirror.writer.mark_failed(UNIT, "https://h.test/x.csv?sig=secret gave 403.")
    assert mirror.state().failure.reason == "https://h.test/x.csv gave 403."


def test_a_small_job_on_a_big_dataset_still_learns_its_dropped_columns(mirror, monkeypatch):
    mirror.sync(csv(5), drop_columns=("CPF",))
    monkeypatch.setattr(writer, "ONE_PAGE", 0)
    assert mirror.writer.dataset_state("d", only=["new.csv"]).dropped_columns == ("cpf",)
