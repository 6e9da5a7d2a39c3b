"""If one of these fails after an upgrade, mend ingest/service/jobs/celery_internals.py."""

import inspect
import multiprocessing
import tempfile

import billiard.pool
import billiard.util
import pytest
from billiard.exceptions import WorkerLostError
from celery.concurrency.prefork import TaskPool
from celery.events.dispatcher import EventDispatcher
from kombu import Queue
from kombu.asynchronous import Hub
from kombu.utils.imports import symbol_by_name

from ingest.service.jobs import celery_internals
from ingest.service.jobs.celery_app import PrivateCelery, point_at
from ingest.service.jobs.connection import UNACKED_KEY
from ingest.service.jobs.redis_client import TcpConnection


@pytest.fixture
def app(broker):
    with PrivateCelery() as app:
        point_at(app, broker.url)
        yield app


def test_kombu_connects_with_our_class(app):
    with app.connection() as connection:
        assert connection.default_channel.pool.connection_class is TcpConnection


def test_a_queue_has_no_other_keys_and_a_task_is_found_queued_or_taken(app, broker):
    app.send_task("any", task_id="wanted", queue="q")
    with app.connection() as connection:
        app.amqp.queues["q"](connection).declare()
    assert {"q"} < set(broker.redis.keys()) <= set(celery_internals.keys_of_queue("q"))
    assert celery_internals.holds_task(broker.redis.lrange("q", 0, -1), "wanted")
    assert not celery_internals.holds_task(broker.redis.lrange("q", 0, -1), "want")
    with app.connection() as connection:
        assert Queue("q")(connection).get()
        assert celery_internals.holds_task(broker.redis.hvals(UNACKED_KEY), "wanted")


def test_the_boot_steps_find_what_they_change():
    for step in (celery_internals.UnbufferedEvents, celery_internals.PromptCrashReports):
        assert all(map(symbol_by_name, step.requires))
    assert EventDispatcher(app=PrivateCelery(), enabled=False, buffer_group=["a"]).buffer_group == [
        "a"
    ]
    assert "self.maintain_pool = " in inspect.getsource(TaskPool.on_start)
    assert callable(Hub.call_repeatedly)


def test_a_crash_is_described_as_we_read_it():
    wording = "Worker exited prematurely: {0} Job: {1}."
    assert wording in inspect.getsource(billiard.pool.Pool.mark_as_worker_lost)
    error = WorkerLostError(wording.format("signal 9 (SIGKILL)", 3))
    assert celery_internals.crash_cause(error) == "signal 9 (SIGKILL)"


def test_a_pool_makes_no_folder(monkeypatch):
    process = multiprocessing.current_process()
    monkeypatch.setattr(process, "_config", dict(process._config))
    celery_internals.make_no_temporary_folder()
    assert billiard.util.get_temp_dir() == tempfile.gettempdir()
