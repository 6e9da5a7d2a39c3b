from ingest.core.findings import doubt
from ingest.core.settings import Settings
from ingest.mirror.report import COUNTED, FileReport, JobReport, PushStatus
from ingest.service.followups.digest_text import compose, of_job
from ingest.service.followups.notifications import deliver, destinations
from tests.support.servers.inbox import WebhookInbox


def night(*files, **fields):
    counts = {state: sum(file.state == state for file in files) for state in COUNTED}
    return of_job(JobReport(job="j", state="failed", counts=counts, to="/lake", **fields), files)


def failed(name, error="It is cut."):
    return FileReport(source=f"https://origin.test/{name}", state="failed", error=error)


def test_a_note_that_comes_every_night_is_no_reason_to_write():
    section = night(warnings=["The origin has no file for 2031."])
    assert (section.troubles, section.news) == ([], [])


def test_an_origins_text_stays_text_for_html_markdown_and_chats():
    error = "<img src=x> [pay](http://a.test) <@U1> @here\r\nBcc: a@a.test\x1b[2J"
    message = compose([night(failed("a.csv?X-Amz-Signature=hush", error))])
    with WebhookInbox() as hook:
        urls = " ".join(f"{hook.url}?format={kind}" for kind in ("text", "html", "markdown"))
        assert all(deliver(message, each) for each in destinations(Settings(notify_urls=urls)))
    text, html, markdown = (each["message"] for each in hook.messages)
    assert r"<img src=x> [pay](http://a.test) <@ U1> @ here\r\nBcc: a@a.test\x1b[2J" in text
    assert "&lt;img" in html
    assert r"\[pay\]" in markdown
    assert "hush" not in text


def test_a_bad_night_makes_a_short_message_that_keeps_the_counts_and_the_remedies():
    files = [failed(f"{n}.csv", f"{'x' * 5000} Run again.") for n in range(300)]
    good = night(FileReport(source="a", state="published"), mirror="good")
    message = compose([good, *[night(*files)] * 50])
    assert message.title == "Ingest needs attention: 1 published, 15,000 failed"
    assert len(message.body) < 30_000
    assert "x Run again.\nFailed: and 290 more." in message.body
    assert message.body.endswith("And 48 more. `ingest jobs` lists them.")


def test_the_same_trouble_in_other_words_is_a_repeat_and_another_file_is_not():
    tonight = night(failed("a.csv", "Cut at 10 bytes.")).fingerprint
    assert night(failed("a.csv", "Cut at 99 bytes.")).fingerprint == tonight
    assert night(failed("b.csv", "Cut at 10 bytes.")).fingerprint != tonight


def test_a_push_that_fails_for_a_new_cause_is_a_new_trouble():
    def unpushed(cause, error):
        push = PushStatus(
            entry=0, target="t", dataset="d", state="failed", cause=cause, error=error
        )
        return night(pushes=[push]).fingerprint

    assert unpushed("55P03", "Session 1 has a lock.") == unpushed("55P03", "Session 2 has a lock.")
    assert unpushed("55P03", "It is locked.") != unpushed("28P01", "The password is wrong.")


def test_a_doubt_is_told_with_its_remedy_and_a_new_doubt_of_the_same_file_is_new():
    def held(code):
        findings = [doubt(code, "It lost much.", "Run `ingest accept lake d a`.")]
        return night(FileReport(source="a.csv", state="held", findings=findings))

    assert "Held: a.csv: It lost much. Run `ingest accept lake d a`." in held("rows-lost").troubles
    assert held("rows-lost").fingerprint != held("columns-lost").fingerprint
    assert night(findings=[doubt("doubled", "Two files hold 2024.")]).troubles
