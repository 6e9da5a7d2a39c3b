"""Three hosts mirror without pause while faults strike. The seed fixes the draws, not timing."""

import os
import random
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from unittest import mock
from urllib.parse import urlsplit
from uuid import uuid4

from ingest.core.errors import IngestError
from ingest.core.settings import load_settings
from ingest.service.client import JobQueue
from ingest.service.jobs.connection import Broker
from tests.chaos.faults import LEASE, ChaosHost, Faults, small_disk
from tests.chaos.reader import Reader
from tests.chaos.warehouse import Warehouse
from tests.chaos.world import ListedOrigins, World
from tests.support.fleet import Fleet, ingest, wait_until
from tests.support.origins.api import PagedApi
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import HttpOrigin
from tests.support.origins.relay import Relay
from tests.support.servers.nginx import Nginx
from tests.support.servers.postgres import PASSWORD, postgres
from tests.support.servers.redis import RedisServer, ReplicatedRedis
from tests.support.servers.s3 import proxy, seaweedfs
from tests.support.servers.ssh import OpenSsh
from tests.support.servers.tcp import Link

SECONDS_BETWEEN_FAULTS = 0.3
RECORDS = ("job", "jobs", "files", "changes", "expiry", "webhooks", "untold", "metrics", "hosts")


class Submitter(threading.Thread):
    """Keeps two jobs running over the same units. Half are forced, so there is always work."""

    def __init__(self, queue, world, lake, warehouse, new_lake):
        super().__init__(daemon=True)
        self._queue, self._world, self._lake, self._new_lake = queue, world, lake, new_lake
        self.warehouse = warehouse
        self.stopped = threading.Event()
        self.open, self.ended, self.swaps = [], 0, 0
        self._numbers = count()

    def run(self):
        while not self.stopped.wait(0.2):
            with suppress(IngestError):  # Redis is being restarted.
                self.forget_ended()
                if self.swaps:  # The same mirror, on a new lake that gets only one of its files.
                    self.swaps -= 1
                    self.open.append(self.submit([self._world.one_file()], self._new_lake()))
                elif len(self.open) < 2:
                    sources = self._world.sources(self.ended)
                    self.open.append(self.submit(sources, self._lake, self.ended % 2 == 0))

    def submit(self, sources, lake, force=False):
        # Jobs of one mirror would not overlap.
        mirror = {"mirror": f"m{next(self._numbers) % 4}", "pushes": self.warehouse.pushes}
        return self._queue.submit({"sources": sources, "to": lake, "force": force, **mirror})

    def forget_ended(self):
        still_open = [job for job in self.open if not job.status(limit=0).done]
        self.ended += len(self.open) - len(still_open)
        self.open = still_open
        return not still_open


def storm(folder, most, seed):
    """Strike each kind of fault, then random ones up to `most`. Raises if a promise broke."""
    with ExitStack() as stack:
        s3 = stack.enter_context(seaweedfs())
        stack.enter_context(mock.patch.dict(os.environ, s3.env))
        redis = _replicated_redis(stack, folder)
        ftp = stack.enter_context(FtpOrigin(folder / "ftp", rate=60_000))
        http = stack.enter_context(HttpOrigin(folder / "http", rate=60_000))
        app = stack.enter_context(HttpOrigin(folder / "app", rate=60_000))
        proxy_url = stack.enter_context(Nginx.in_front_of(app.url)).url
        index = stack.enter_context(Nginx())
        ssh = stack.enter_context(OpenSsh())
        listed = ListedOrigins(
            stack.enter_context(Relay("http", index.port, index.folder)),
            stack.enter_context(Relay("sftp", ssh.port, ssh.folder)),
            stack.enter_context(Relay("http", urlsplit(s3.endpoint).port, folder / "bucket")),
            s3,
        )
        ssh.trust(listed.sftp.port)
        world = World(ftp, http, app, proxy_url, listed, stack.enter_context(PagedApi()))
        links = [
            (stack.enter_context(Link(redis.port)), stack.enter_context(proxy(s3))) for _ in "abc"
        ]
        env = {
            "HOME": ssh.home,
            "INGEST_S3_SOURCE_URL": listed.bucket.url,
            "INGEST_DATASUS_URL": ftp.url,
            "PGPASSWORD": PASSWORD,
            "INGEST_STILL_SECONDS": 3,
            "INGEST_LEASE_SECONDS": LEASE,
            "INGEST_MAX_RETRY_DELAY": 0.3,
            "INGEST_READ_TIMEOUT": 2,
        }
        for name in "abc":
            stack.enter_context(small_disk(folder / f"scratch-{name}"))
        fleet = stack.enter_context(Fleet(folder, redis.url, env))
        hosts = [ChaosHost(name, fleet, *link) for name, link in zip("abc", links, strict=True)]
        subjects = world.subjects | {world.paged.name: world.paged}
        database = stack.enter_context(postgres()).new_database()
        warehouse = Warehouse(database, f"127.0.0.1_{ftp.port}/files", subjects)
        bucket, queue = s3.new_bucket(), JobQueue(Broker(redis.url, load_settings()))
        spare = s3.new_bucket()
        reader, submitter = (
            Reader(s3, bucket, subjects),
            Submitter(
                queue, world, f"s3://{bucket}", warehouse, lambda: f"s3://{spare}/{uuid4().hex}"
            ),
        )
        for thread in (reader, submitter, warehouse):
            thread.start()
            stack.callback(thread.join)
            stack.callback(thread.stopped.set)

        faults = Faults(random.Random(seed), world, hosts, redis, reader, submitter)
        _strike(faults, most, reader, submitter)
        faults.settle()
        submitter.stopped.set()
        submitter.join()
        wait_until(submitter.forget_ended, "every job to end")

        last = submitter.submit(world.sources(), f"s3://{bucket}").wait(120)
        assert last.state == "succeeded", last.model_dump(exclude_defaults=True)
        reader.glob()
        reader.query()
        assert not reader.violations, reader.violations
        assert reader.queried == {name: subject.version for name, subject in subjects.items()}
        warehouse.check()
        assert not warehouse.violations, warehouse.violations
        assert warehouse.versions == {n: s.version for n, s in subjects.items() if n[0] == "f"}
        ingest("verify", f"s3://{bucket}", env=s3.env, status=0)
        assert s3.unfinished_uploads(bucket) == []
        wait_until(lambda: not fleet.leftovers(), "scratch to be empty")
        with suppress(AssertionError):
            wait_until(lambda: not _unexpected_keys(redis.primary))
        assert not (left := _unexpected_keys(redis.primary)), f"Redis still holds {left}"
        metrics = redis.primary.client.hgetall("ingest:metrics")
        reads = {"objects read": reader.reads, "queries": reader.queries}
        return {"jobs": submitter.ended, **reads, **metrics}, faults.struck


def _replicated_redis(stack, folder):
    servers = []
    for name in ("redis-1", "redis-2"):
        (folder / name).mkdir()
        servers.append(stack.enter_context(RedisServer(folder / name, persistent=True)))
    return stack.enter_context(ReplicatedRedis(*servers))


def _strike(faults, most, reader, submitter):
    for _ in range(2):
        if not faults.struck["late put"]:
            faults.late_put()
            faults.wait_for_hosts()
    assert faults.struck["late put"], "no host took over from a frozen one"
    for fault in faults.kinds:
        if fault != faults.late_put:
            fault()
            faults.wait_for_hosts()
    ended, since = 0, time.monotonic()
    while faults.struck.total() < most:
        assert not reader.violations, reader.violations
        assert not submitter.warehouse.violations, submitter.warehouse.violations
        if submitter.ended > ended:
            ended, since = submitter.ended, time.monotonic()
        assert time.monotonic() - since < 180, "no job has ended for three minutes"
        faults.pick()()
        time.sleep(SECONDS_BETWEEN_FAULTS)


def _unexpected_keys(redis):
    # A taken `ingest.sync` stays on record until its redelivery, which finds nothing to do.
    known = (*RECORDS, "mirror", "mirrors", "unacked", "unacked-index", "unacked-mutex")
    return [key for key in redis.client.keys("ingest[:.]*") if key[7:].split(":")[0] not in known]
