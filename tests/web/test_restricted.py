"""What the jobs of the API and of the pages do once they run."""

import pytest

from ingest import Lake
from ingest.service.jobs.job_store import JobStore
from tests.support import in_process
from tests.support.origins.api import PagedApi
from tests.support.origins.base import LONG_AGO
from tests.support.origins.http import HttpOrigin, put
from tests.support.origins.portals import Saude, Site, resource
from tests.web.study import ask, table_of
from tests.web.support import SOURCE
from tests.web.test_decisions import form_to_accept


@pytest.fixture
def run(broker):
    """Runs, in this process, the job that a reply leads to."""

    def run(reply):
        job = reply.headers["Location"].rpartition("/")[2]
        return in_process.run(JobStore(broker).request(job))

    return run


def test_keep_rows_cannot_read_a_file_nor_learn_whether_it_exists(http, broker, tmp_path):
    (tmp_path / "there.csv").write_text("a\ns3cr3t\n")
    for condition in [
        "a IN (SELECT content FROM read_text('{}'))",
        "a IN (FROM '{}')",
        "EXISTS (FROM glob('{}')) AND a = 1",
        "a = read_blob('{}')",
        "a = 1 FROM read_csv('{}')",
        "a = 1 UNION SELECT a FROM '{}'",
        "a = 1; COPY (SELECT 1) TO '{}'",
        "a = getenv('{}')",
        "a = current_setting('{}')",
    ]:
        details = set()
        for path in (f"{tmp_path}/there.csv", f"{tmp_path}/other.csv"):
            reply = http.post(
                "/v1/jobs", json={"sources": [SOURCE], "keep_rows": condition.format(path)}
            )
            assert reply.status_code == 422, condition
            details.add(reply.json()["detail"].replace(path, ""))
        assert len(details) == 1
    assert (broker.redis.keys(), [it.name for it in tmp_path.glob("*.csv")]) == ([], ["there.csv"])


def test_accepting_a_restricted_jobs_unkept_hold_still_refuses_a_private_address(
    http, run, lake, tmp_path, monkeypatch
):
    with HttpOrigin(tmp_path / "origin") as origin:
        monkeypatch.setenv("INGEST_ALLOWED_HOSTS", origin.address)
        # A hold that may have a dropped column in it is not kept, so it must be fetched again.
        job = {"sources": [f"{origin.url}/a.csv"], "dataset": "a", "drop_columns": ["cpf"]}
        for time, (count, state) in enumerate([(100, "published"), (4, "held")], LONG_AGO):
            lines = ["n,cpf", *(f"{n},x" for n in range(count)), ""]
            put(tmp_path, "origin/a.csv", "\n".join(lines).encode(), time)
            assert (
                run(http.post("/v1/jobs", json=job | {"keep_rows": "n <> 1"})).files[0].state
                == state
            )
        accepted, connections = http.post("/hold", data=form_to_accept(http)), origin.connections
        monkeypatch.delenv("INGEST_ALLOWED_HOSTS")
        assert "is a private address" in run(accepted).files[0].error
        assert origin.connections == connections
    assert Lake(lake, on_warning=print).sql("select count(*) from a").fetchall() == [(99,)]


def test_the_catalogues_portal_and_api_entries_lead_to_a_table(
    http, run, monkeypatch, in_one_process
):
    with Saude() as saude, Site() as files, PagedApi() as demas:
        demas.offset_counts_pages = True
        cases = files.put("/dengue.csv", "city,n\nMaceió,1\nMaceió,2\n")
        saude.add("arboviroses-dengue", resource("1", "Dengue - 2025", cases))
        allowed = ",".join(it.url.removeprefix("http://") for it in (saude, files, demas))
        monkeypatch.setenv("INGEST_ALLOWED_HOSTS", allowed)
        monkeypatch.setenv("INGEST_SAUDE_URL", saude.url)
        monkeypatch.setenv("INGEST_DEMAS_URL", demas.url)
        for source, count in [
            ("saude:arboviroses-dengue", "2"),
            ("demas:arboviroses/dengue", "95"),
        ]:
            assert f'href="/sources/{source}"' in http.get("/sources?q=dengue").text
            job = run(http.post(f"/sources/{source}"))
            assert job.state == "succeeded", job
            http.post(
                f"/jobs/{http.get('/v1/jobs').json()['jobs'][0]['job']}/cancel"
            )  # One has ended.
            assert table_of(ask(http, f"dataset={job.datasets[0]}&by=city"))[1] == ["Maceió", count]
