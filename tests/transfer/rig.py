"""A network and a scratch folder wired as a worker has them, with slots kept in memory."""

import random
import threading
import time
from collections import defaultdict
from contextlib import contextmanager

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from ingest.core.model import AddressPolicy, RemoteFile
from ingest.core.settings import Settings
from ingest.mirror.download_checks import checks_for
from ingest.transfer.attempt import fetch, verify_receipt
from ingest.transfer.network import Network
from ingest.transfer.proof import Checks
from ingest.transfer.scratch import Scratch
from tests.support.origins.base import Origin

CONTENT = random.Random(1).randbytes(300_000)
ANYWHERE = AddressPolicy()


class LineSlots:
    """The first `limit` claims in each origin's line may connect."""

    def __init__(self, limit):
        self.limit = limit
        self.lines = defaultdict(list)
        self.takes = 0
        self._lock = threading.Lock()

    def take(self, origin, claim):
        with self._lock:
            self.takes += 1
            if claim not in self.lines[origin]:
                self.lines[origin].append(claim)
            return claim in self.lines[origin][: self.limit]

    def release(self, origin, claim):
        with self._lock:
            self.lines[origin] = [other for other in self.lines[origin] if other != claim]

    def wanted(self, origin):
        return len(self.lines[origin]) > self.limit

    def shrink(self, origin, claim):
        with self._lock:
            others = set(self.lines[origin][: self.limit]) - {claim}
            self.limit = len(others) or self.limit
            return bool(others)


class RawOrigin(Origin):
    """Answers any request with these very bytes, a piece at a time, and hangs up."""

    scheme = "http"

    def __init__(self, *pieces):
        super().__init__("")
        self.pieces = pieces

    def serve(self, connection):
        connection.recv(65536)
        for piece in self.pieces:
            connection.sendall(piece)
            time.sleep(0.02)


class Rig:
    def __init__(self, scratch):
        self.scratch = scratch
        self.network = None
        self.configure()

    @classmethod
    @contextmanager
    def running(cls, root):
        with Scratch.own(root) as scratch:
            rig = cls(scratch)
            try:
                yield rig
            finally:
                rig.network.close()

    def configure(self, **settings):
        if self.network:
            self.network.close()
        self.settings = Settings(**settings)
        self.slots = LineSlots(self.settings.host_connections)
        self.network = Network(self.settings, self.slots)

    def fetch(self, file, ending=None, job=None, **options):
        """With a job's options, the checks are a worker's. Otherwise the format says `ending`."""
        file, checks = remote(file), Checks(lambda _: ending or "unknown")
        if job:
            checks = checks_for(file, job, self.network.client(ANYWHERE), {})
        defaults = {
            "tag": "unit",
            "policy": ANYWHERE,
            "secret_headers": {},
            "checks": checks,
            "progress": lambda *_: None,
        }
        return fetch(self.network, self.scratch, file, **defaults | options)

    def read(self, receipt):
        return verify_receipt(self.scratch, receipt).path.read_bytes()

    def download(self, file, **options):
        return self.read(self.fetch(file, **options))

    def stat(self, file, policy=ANYWHERE):
        return self.network.stat(remote(file), policy)

    def list(self, url, policy=ANYWHERE):
        return self.network.client(policy).list_folder(url)

    def get(self, url, secret_headers=None, policy=ANYWHERE):
        return self.network.client(policy).get(url, secret_headers)

    def leftovers(self):
        """All that lies in scratch, but for the owner's own empty folder."""
        root = self.scratch.root
        found = (path for path in root.rglob("*") if not path.name.startswith(".owner-"))
        return sorted(str(path.relative_to(root)) for path in found)


@contextmanager
def pyftpdlib_serving(folder, base=FTPHandler, **attributes):
    handler = type("Handler", (base,), {"authorizer": DummyAuthorizer(), **attributes})
    handler.authorizer.add_anonymous(str(folder))
    server, stop = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.02, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield f"127.0.0.1:{server.address[1]}"
    finally:
        stop.set()
        thread.join()


def remote(file, **facts):
    if isinstance(file, str):
        return RemoteFile(url=file, name=file.rpartition("/")[2], **facts)
    return file


def listed(entry):
    return RemoteFile(**entry._asdict())


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
