"""Brokers on loopback: a real Redis that can be killed and restarted, and the built-in fake."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from unittest import mock

import redis

from ingest.runner.embedded_redis import EmbeddedBroker
from tests.support.fleet import wait_until
from tests.support.servers.tcp import Link


def path_without_redis():
    folders = os.environ["PATH"].split(os.pathsep)
    programs = ("redis-server", "valkey-server")
    return os.pathsep.join(f for f in folders if not any(shutil.which(p, path=f) for p in programs))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    def __init__(self, folder, persistent=False):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", ""]
        self._command += ["--appendonly", "yes" if persistent else "no"]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            try:
                self.client.ping()
                return self
            except redis.RedisError:
                time.sleep(0.02)
        raise RuntimeError("redis-server did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


@contextmanager
def fake_redis():
    """The URL of the broker that `ingest run` uses when no Redis is installed."""
    with mock.patch.dict(os.environ, PATH=path_without_redis()):
        broker = EmbeddedBroker()
    try:
        yield broker.url
    finally:
        broker.stop()


class ReplicatedRedis(Link):
    """A primary and its replica behind one address, as a managed Redis has them."""

    def __init__(self, primary, replica):
        super().__init__(primary.port)
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.primary, self.replica = primary, replica
        self._replicate()

    def _replicate(self):
        self.primary.client.config_set("repl-diskless-sync-delay", 0)
        self.replica.client.replicaof("127.0.0.1", self.primary.port)
        wait_until(lambda: self.replica.client.info("replication")["master_link_status"] == "up")

    def fail_over(self):
        """New connections reach the new primary. Open ones stay with the old, now a replica."""
        self.primary.client.execute_command("FAILOVER")
        wait_until(lambda: self.replica.client.info("replication")["role"] == "master")
        self.primary, self.replica = self.replica, self.primary
        self._upstream = ("127.0.0.1", self.primary.port)
