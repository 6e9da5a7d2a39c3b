"""Beat on a real Redis. No worker runs, so a test ends a mirror's job by cancelling it."""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from ingest.core.errors import BrokerError, PermanentError, TransientError, UsageError
from ingest.core.settings import load_settings
from ingest.service.client import JobQueue
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.cron import next_run
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import Schedules
from ingest.service.live_config import LiveConfig
from ingest.service.mirrors import Mirrors
from ingest.tasks.beat import Timetable
from tests.support.fleet import ingest, wait_until

SOURCE = "http://127.0.0.1:9/a.csv"
START = datetime(2031, 3, 3, 12, tzinfo=UTC)


class Beats:
    """Timetables on one Redis, with a clock that the test moves."""

    def __init__(self, client, folder):
        self.now = START
        self.settings = load_settings()
        self.mirrors = Schedules(Broker(None, self.settings))
        self._client, self._folder, self._lake = client, folder, str(folder / "lake")

    def start(self, schedule="0 3 * * *", name="m", timezone="UTC", **options):
        keys = {"sources": [SOURCE], "lake": self._lake, "timezone": timezone, **options}
        keys |= {"schedule": schedule} if schedule else {}
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
        self.file = self._folder / f"{uuid.uuid4()}.toml"
        self.file.write_text("\n".join([f"[mirrors.{name}]", *lines]))
        beat = Timetable(self.settings, LiveConfig(self.file))
        beat.tick()
        return beat

    def edit(self, old, new):
        """As if it had been saved a while ago."""
        self.file.write_text(self.file.read_text().replace(old, new))
        os.utime(self.file, (0, 0))

    def skip(self, **time):
        self.now += timedelta(**time)

    def end_jobs(self):
        """Returns how many there have been."""
        jobs = self._client.jobs(limit=1000)
        for report in jobs:
            self._client.job(report.job).cancel()
        return len(jobs)

    def due(self):
        return self.mirrors.all()["m"].due


@pytest.fixture
def beats(redis_server, client, tmp_path, monkeypatch):
    monkeypatch.setenv("INGEST_BROKER_URL", redis_server.url)
    beats = Beats(client, tmp_path)
    monkeypatch.setattr(Schedules, "now", lambda _: beats.now)
    return beats


@pytest.mark.parametrize(
    ("schedule", "zone", "after", "runs"),
    [
        ("0 3 * * *", "America/Sao_Paulo", "2031-01-01T05:59", ["01-01 06:00", "01-02 06:00"]),
        ("30 23 * * 7", "America/Manaus", "2031-01-01T00:00", ["01-06 03:30", "01-13 03:30"]),
        ("0 0 29 2 *", "UTC", "2029-01-01T00:00", ["02-29 00:00"]),
        ("every 90m", "Asia/Tokyo", "2031-01-01T00:07", ["01-01 01:37", "01-01 03:07"]),
        # The clocks skip 02:30 on 9 March, and repeat 01:30 on 2 November.
        ("30 2 * * *", "America/New_York", "2031-03-09T00:00", ["03-09 07:30", "03-10 06:30"]),
        ("30 1 * * *", "America/New_York", "2031-11-02T00:00", ["11-02 05:30", "11-03 06:30"]),
        ("30 * * * *", "America/New_York", "2031-11-02T05:30", ["11-02 06:30", "11-02 07:30"]),
        ("30 * * * *", "America/New_York", "2031-03-09T06:30", ["03-09 07:30", "03-09 08:30"]),
    ],
)
def test_a_schedule_follows_its_time_zone(schedule, zone, after, runs):
    moment = datetime.fromisoformat(f"{after}Z")
    assert [f"{(moment := next_run(schedule, zone, moment)):%m-%d %H:%M}" for _ in runs] == runs


def test_a_cron_waits_for_its_time_and_an_interval_starts_at_once(beats):
    beat = beats.start(timezone="America/Sao_Paulo")
    beats.skip(hours=18, seconds=-0.25)
    assert (beat.tick(), beats.end_jobs()) == (0.25, 0)
    beats.skip(seconds=0.25)
    beat.tick()
    assert beats.end_jobs() == 1
    beats.start("every 1d", name="other")
    assert beats.end_jobs() == 2


def test_runs_missed_while_beat_was_down_happen_once(beats):
    beats.start()
    beats.skip(days=5)
    for _ in range(3):
        beats.start().tick()
        assert beats.end_jobs() == 1
    assert beats.due() == START + timedelta(days=5, hours=15)


def test_a_mirror_that_is_still_running_is_not_started_again(beats, caplog):
    beat = beats.start("every 5s")
    for _ in range(3):
        beats.skip(seconds=5)
        beat.tick()
    assert beats.end_jobs() == 1
    assert caplog.text.count("m skips a run, since its last job has not ended. It waits") == 3
    beats.skip(seconds=5)
    beat.tick()
    assert beats.end_jobs() == 2


def test_racing_beats_make_one_job_for_each_due_time(beats):
    # A dry run is never "still running", so only the due time can keep these apart.
    racers = [beats.start("every 5s", dry_run=True) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            beats.skip(seconds=5)
            list(pool.map(Timetable.tick, racers))
    assert beats.end_jobs() == 21


@pytest.mark.parametrize("successors_options", [{}, {"types": "text"}])
def test_a_beat_that_dies_right_after_submitting_is_not_repeated(
    beats, monkeypatch, successors_options
):
    def die(*_):
        raise BrokerError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(Schedules, "advance", die)
        beats.start("every 1h")
    assert (beats.end_jobs(), beats.due()) == (1, START)
    beats.start("every 1h", **successors_options)
    assert (beats.end_jobs(), beats.due()) == (1, START + timedelta(hours=1))


def test_a_restarted_beat_follows_its_file(beats, client, tmp_path):
    beats.start()
    beats.skip(days=1)
    beats.start(lake=f"{tmp_path}/moved")
    assert [job.to for job in client.jobs()] == [f"{tmp_path}/moved"]
    beats.start(timezone="America/Sao_Paulo")
    assert beats.due().hour == 6
    beats.start(None)
    assert beats.due() is None
    beats.start(name="renamed")
    assert list(beats.mirrors.all()) == ["renamed"]


def test_beats_of_different_files_keep_each_others_runs(beats):
    first = beats.start()
    beats.start(name="other", schedule=None)
    beats.skip(days=1)
    first.tick()
    assert (beats.end_jobs(), list(beats.mirrors.all())) == (1, ["m", "other"])


def test_a_mirror_that_cannot_start_is_logged_and_tried_next_time(beats, caplog, monkeypatch):
    def refuse(*_):
        raise UsageError("Its plug-in is gone.")

    monkeypatch.setattr(JobQueue, "submit", refuse)
    beats.start("every 1h")
    assert "Mirror m cannot start" in caplog.text
    assert beats.due() == START + timedelta(hours=1)


def test_a_valid_edit_is_loaded_and_a_bad_one_leaves_the_last_good_config(beats, client, caplog):
    beat = beats.start()
    beats.file.write_text(beats.file.read_text().replace("0 3", "0 4"))
    beat.tick()
    assert beats.due().hour == 3  # It may still be half written.
    beats.edit("a.csv", "b.csv")
    beat.tick()
    assert beats.due().hour == 4

    beats.edit("schedule", "shedule")
    beats.skip(days=1)
    beat.tick()
    beat.tick()
    assert "shedule: unknown key" in beats.mirrors.config().error
    assert caplog.text.count("The last good config stays") == 1
    assert [job.sources for job in client.jobs()] == [[SOURCE.replace("a.csv", "b.csv")]]

    beats.edit("shedule", "schedule")
    beats.edit("mirrors.m", "mirrors.renamed")
    beat.tick()
    assert (beats.mirrors.config().error, list(beats.mirrors.all())) == (None, ["renamed"])


def test_a_paused_mirror_is_not_run_and_its_missed_runs_are_not_made_up(beats):
    beat = beats.start()
    service = Mirrors(JobQueue(Broker(None, beats.settings)))
    assert service.pause("m").paused
    beats.skip(days=2)
    beats.start().tick()
    assert not service.resume("m").paused
    beat.tick()
    assert beats.end_jobs() == 0
    beats.skip(days=1)
    beat.tick()
    assert beats.end_jobs() == 1


def test_only_a_failure_that_may_pass_is_caught_up_and_only_after_each_wait(beats, client):
    beats.now = datetime.now(UTC)  # Redis notes when a job ends.
    beat = beats.start("every 1d")

    def waits_after(error):
        job = client.jobs()[0].job
        PlanLease(Broker(None, beats.settings), job, "host").fail(error)
        state = beats.mirrors.all()["m"]
        if not state.catch_up_at:
            return None
        beats.now = state.catch_up_at - timedelta(seconds=1)
        beat.tick()
        assert client.jobs()[0].job == job
        beats.skip(seconds=1)
        beat.tick()
        assert client.jobs()[0].retry_of == job
        return (state.catch_up_at - state.finished) / timedelta(minutes=1)

    assert [waits_after(TransientError("503")) for _ in range(4)] == [10, 60, 180, None]
    beats.skip(days=1)
    beat.tick()
    assert [waits_after(TransientError("503")), waits_after(PermanentError("404"))] == [10, None]


def test_real_beats_share_a_schedule_and_outlive_the_loss_of_redis(
    fleet, redis_server, client, tmp_path
):
    config = tmp_path / "ingest.toml"
    mirror = f'sources = ["{SOURCE}"]\nschedule = "every 1s"\ndry_run = true'
    config.write_text(f'lake = "lake"\n[mirrors.m]\n{mirror}')
    both = [
        fleet.start("beat", "--config", config, name="first"),
        fleet.start("beat", name="second", env={"INGEST_CONFIG": config}),
    ]
    wait_until(lambda: all("is up" in beat.log.read_text() for beat in both))
    wait_until(lambda: len(client.jobs()) >= 3)
    times = [job.created_at for job in client.jobs()]
    assert len(times) <= (times[0] - times[-1]).total_seconds() + 2
    assert client.jobs()[0].to == f"{tmp_path}/lake"

    both[0].kill()
    redis_server.kill()
    wait_until(lambda: "Redis at" in both[1].log.read_text())
    redis_server.start().client.flushall()
    wait_until(client.jobs)
    assert both[1].stop() == 0
    assert "Traceback" not in fleet.logs()


def test_beat_without_a_file_says_what_to_pass():
    assert "--config" in ingest("beat", status=2).stderr
