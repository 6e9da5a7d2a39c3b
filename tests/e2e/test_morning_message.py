"""The message, `max_age` and upkeep, from `ingest run` and from the service."""

import pytest

from ingest.core.settings import Settings
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.upkeep import UpkeepStore
from tests.support.fleet import ingest, wait_until
from tests.support.origins.http import put
from tests.support.servers.inbox import SmtpInbox, WebhookInbox


def rows(count):
    return b"id,age\n" + b"".join(b"%d,%d\n" % (number, number % 90) for number in range(count))


def config(folder, *, births="", deaths="", rest=""):
    text = f"""lake = "lake"
        [mirrors.births]
        sources = ["births/*"]
        dataset = "births"
        {births}
        [mirrors.deaths]
        sources = ["deaths/*"]
        dataset = "deaths"
        {deaths}
        {rest}"""
    return put(folder, "ingest.toml", text.encode())


@pytest.fixture
def hook():
    with WebhookInbox() as inbox:
        yield inbox


def test_a_run_sends_one_message_of_its_night_and_a_quiet_night_none(tmp_path, hook):
    put(tmp_path, "births/2023.csv", rows(1000))
    put(tmp_path, "deaths/2023.csv", rows(50))
    check = ["coverage", tmp_path / "lake", "--check"]
    with SmtpInbox() as smtp:
        env = {"INGEST_NOTIFY_URLS": f"{smtp.url},{hook.url}"}
        ingest("run", "--config", config(tmp_path), env=env, status=0)
        assert [message["title"] for message in hook.messages] == ["Ingest: 2 published"]
        assert {mail["To"] for mail in smtp.mails} == {"b@a.test", "c@a.test"}

        quiet = config(tmp_path, births='max_age = "1d"')
        ingest("run", "--config", quiet, env=env, status=0)
        assert (len(hook.messages), len(smtp.mails)) == (1, 2)
        assert ingest(*check, status=0).stdout == "Checked 2 datasets: all well.\n"
        stricter = config(tmp_path, deaths='max_age = "1s"')
        assert ingest(*check, "--config", stricter, "--json", status=1).json["stale"] == ["deaths"]

        put(tmp_path, "births/2023.csv", rows(1234))
        put(tmp_path, "births/<b>@everyone.zip", b"PK\x03\x04 cut short")
        put(tmp_path, "deaths/2023.csv", rows(0))
        report = ingest("run", "--config", stricter, "--json", env=env, status=1).json

    assert report["changes"][0]["row_delta"] == 234
    _, night = hook.messages
    title, body = night["title"], night["message"]
    assert title.startswith("Ingest needs attention: ")
    assert set(title.split(": ")[1].split(", ")) == {"1 failed", "1 published", "1 held", "1 stale"}
    assert "births: 0 added, 1 replaced, +234 rows\n  2023: replaced, +234 rows, now 1,234" in body
    for words in ("ingest accept", "The next run tries again", "deaths has had no new data"):
        assert words in body
    mail = smtp.mails[-1]
    assert (mail["Subject"], mail.get_content_type()) == (title, "text/plain")
    assert "<b>@ everyone.zip" in mail.get_content()
    found = ingest(*check, status=1).stdout
    for words in ("deaths: 2023 is held", "everyone failed", "deaths has had no new", "3 problems"):
        assert words in found


def test_a_run_says_when_its_message_cannot_be_sent_and_never_shows_the_url(tmp_path, hook):
    run = ["run", put(tmp_path, "a.csv", rows(1)), "--to", tmp_path / "lake"]
    wrong = ingest(*run, env={"INGEST_NOTIFY_URLS": f"{hook.url} slak://secret"}, status=2)
    assert "URL 2 of INGEST_NOTIFY_URLS" in wrong.stderr
    assert not (tmp_path / "lake").exists()
    hook.is_down = True
    down = ingest(*run, env={"INGEST_NOTIFY_URLS": hook.url, "INGEST_MAX_RETRIES": 2}, status=0)
    assert (hook.refused, "did not reach URL 1" in down.stderr) == (3, True)
    assert "secret" not in wrong.stderr + down.stderr


def test_the_service_keeps_up_its_lake_and_tells_each_trouble_once(tmp_path, hook, fleet, client):
    put(tmp_path, "births/2023.csv", rows(10))
    put(tmp_path, "deaths/2023.csv", rows(10))
    lake, url = tmp_path / "lake", fleet.env["INGEST_BROKER_URL"]
    upkeep = UpkeepStore(Broker(url, Settings()))
    rest = '[upkeep]\nschedule = "every 2s"\nkeep_versions = 1'
    path = config(tmp_path, births='schedule = "every 2s"', rest=rest)

    def told(words):
        return [each for each in hook.messages if words in each["message"]]

    hook.is_down = True
    env = {"INGEST_NOTIFY_URLS": hook.url, "INGEST_MAX_RETRIES": 1, "INGEST_LEASE_SECONDS": 4}
    fleet.worker(env=env)
    fleet.start("beat", "--config", path)
    wait_until(lambda: hook.refused >= 2, "the retries to run out")
    hook.is_down = False
    wait_until(lambda: told("births: 1 added"), "the message that was owed")

    (first_original,) = (lake / "_ingest" / "raw").iterdir()
    put(tmp_path, "next", rows(15)).replace(tmp_path / "births/2023.csv")  # Never half written.
    wait_until(lambda: told("+5 rows") and not first_original.exists(), "gc")
    (original,) = (lake / "_ingest" / "raw").iterdir()
    put(tmp_path, "next", original.read_bytes().replace(b"age", b"AGE")).replace(original)
    (damage,) = wait_until(lambda: told("Damaged: _ingest/raw/"), "verify's finding")
    assert "`ingest run --force` fetches it again" in damage["message"]

    seen = upkeep.reports()[str(lake)]
    assert seen.total_problems == 1
    wait_until(lambda: upkeep.reports()[str(lake)] != seen, "the next upkeep")
    client.submit(tmp_path / "deaths" / "2023.csv", lake, dataset="deaths")
    wait_until(lambda: told("deaths: 1 added"), "a later message")
    assert (len(hook.messages), len(told("Damaged"))) == (4, 1)
    assert "secret-path" not in fleet.logs()
