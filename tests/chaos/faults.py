"""The faults. Each is counted when it strikes, not when it is set up."""

import os
import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress

import psutil

from tests.support.origins.base import Fault
from tests.support.origins.relay import Relay

LEASE = 3
# Only root can mount the small disks that `full_scratch` fills.
CAN_MOUNT = os.geteuid() == 0
ERROR_BODIES = [
    b'{"success": false, "error": {"message": "Internal server error"}}',
    b"Unauthorized",
    b"UNIT,VERSION,ROW\n",
    b"UNIT,VERSION,ROW\nh0,1,x\n<br />\n<b>Fatal error</b>:  Allowed memory size exhausted in "
    b"<b>/var/www/export.php</b> on line <b>12</b><br />\n",
]


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if not CAN_MOUNT:
        yield
        return
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class ChaosHost:
    """A worker with its own scratch folder, and its own links to Redis and S3."""

    def __init__(self, name, fleet, link, s3):
        self.name, self.link, self.s3 = name, link, s3
        self._fleet, self.scratch = fleet, fleet.scratch(name)
        self.busy = threading.Lock()
        self.start()

    def start(self):
        env = {**self.s3.env, "INGEST_BROKER_URL": f"redis://127.0.0.1:{self.link.port}/0"}
        log = self._fleet.folder / f"{self.name}.log"
        starts = log.read_text().count("is up") if log.exists() else 0
        self.process = self._fleet.worker(self.name, concurrency=2, env=env)
        while log.read_text().count("is up") == starts and self.process.popen.poll() is None:
            time.sleep(0.05)


class Faults:
    def __init__(self, random, world, hosts, redis, reader, submitter):
        self._random, self._hosts, self._redis, self._reader = random, hosts, redis, reader
        self._world, self._subjects, self._submitter = world, world.subjects, submitter
        self._busy = defaultdict(threading.Lock)
        self._threads = []
        self.struck = Counter()
        self.kinds = {
            self.cut: 20,
            self.cut_behind_proxy: 10,
            self.error_body: 8,
            self.rename: 5,
            self.new_date: 5,
            self.shrinking: 5,
            self.upload_in_place: 4,
            self.shifting_pages: 4,
            self.outage: 1,
            self.locked_target: 2,
            self.empty_lake: 1,
            self.stall: 4,
            self.refusal: 8,
            self.republication: 16,
            self.republication_midway: 6,
            self.s3_error: 8,
            self.s3_lost_reply: 6,
            self.full_lake: 3,
            self.killed_child: 4,
            self.killed_worker: 4,
            self.killed_host: 2,
            self.frozen_host: 1.5,
            self.partition: 1.5,
            self.deploy: 1,
            self.late_put: 1,
            self.redis_restart: 0.5,
            self.redis_failover: 0.5,
        }
        if CAN_MOUNT:
            self.kinds[self.full_scratch] = 1.5

    def pick(self):
        return self._random.choices(list(self.kinds), list(self.kinds.values()))[0]

    def settle(self):
        """Wait for every host to be back, and take away the faults that have not struck."""
        self.wait_for_hosts()
        for host in self._hosts:
            host.s3.heal()
        self._world.paged.settle()
        for subject in self._subjects.values():
            subject.origin._scripts.clear()
            if subject.is_shrunk:
                subject.republish()

    def cut(self):
        self._at_origin("cut", cut=self._random.randrange(1, 2500))

    def cut_behind_proxy(self):
        subject = self._subject("p")
        content = (subject.origin.folder / subject.paths[0]).read_bytes()
        cut = self._random.randrange(1, len(content) // 2)
        if self._random.random() < 0.5:  # At the end of a line, it looks like a whole file.
            cut = content.index(b"\n", cut) + 1
        self._at_origin("cut behind a proxy", subject, cut=cut)

    def error_body(self):
        subject = self._subject(("h", "z"))
        if subject.name in self._reader.queried:  # A header alone is a fair first version.
            self._at_origin("error body", subject, body=self._random.choice(ERROR_BODIES))

    def rename(self):
        self._subject(("f", "PA")).rename()
        self.struck["rename"] += 1

    def new_date(self):
        if (subject := self._subject("w")).name in self._reader.queried:
            subject.redate()
            self.struck["rename with a new date"] += 1

    def shrinking(self):
        if (subject := self._subject()).name in self._reader.queried:
            subject.republish(is_shrunk=True)
            self.struck["shrinking file"] += 1

    def upload_in_place(self):
        subject = self._subject(("h", "index", "sftp", "w"))
        self._in_background("upload in place", subject.upload_in_place)

    def shifting_pages(self):
        self._world.paged.shift(lambda: self.struck.update(["shifting API pages"]))

    def outage(self):
        """It outlasts every retry."""
        subject = self._subject("h")

        def refuse():
            subject.origin.always(f"/{subject.paths[0]}", Fault(status=503))
            subject.republish()
            time.sleep(4 * LEASE)
            subject.origin.always(f"/{subject.paths[0]}", None)

        self._in_background("long outage", refuse)

    def locked_target(self):
        if (warehouse := self._submitter.warehouse).versions:
            self._in_background("lock on the target", lambda: warehouse.lock(2 * LEASE))

    def empty_lake(self):
        if len(self._submitter.warehouse.versions) > 1:
            self._submitter.swaps += 1
            self.struck["lake swapped for an empty one"] += 1

    def stall(self):
        self._at_origin("stall", stall=self._random.randrange(2500))

    def refusal(self):
        self._at_origin("refusal", status=503)

    def republication(self):
        self._subject().republish()
        self.struck["republication"] += 1

    def republication_midway(self):
        subject = self._subject()
        self._at_origin("republication midway", subject, cut=2000, after=subject.republish)

    def s3_error(self):
        self._at_s3("S3 error", self._random.choice([500, 503, "drop"]))

    def s3_lost_reply(self):
        self._at_s3("S3 lost reply", "lose_reply")

    def full_lake(self):
        """Refuse several puts in a row, from any step of a commit on."""
        spared = [self._random.randrange(3)]

        def is_refused(request):
            if request.method != "PUT":
                return False
            spared[0] -= 1
            self.struck["full lake"] += spared[0] == -1
            return spared[0] < 0

        self._random.choice(self._hosts).s3.fail(507, is_refused, times=4)

    def full_scratch(self):
        def fill(host):
            ballast = host.scratch / ".ballast"
            with ballast.open("wb", buffering=0) as file, suppress(OSError):
                while True:
                    file.write(bytes(1 << 20))
            time.sleep(LEASE)
            ballast.unlink()

        self._with_host("full scratch", fill)

    def killed_child(self):
        self._kill("killed child", lambda host: [c for w in host.children() for c in w.children()])

    def killed_worker(self):
        self._kill("killed worker", psutil.Process.children)

    def killed_host(self):
        self._with_host("killed host", lambda host: (host.process.kill(), host.start()))

    def deploy(self):
        self._with_host("SIGTERM", lambda host: (host.process.stop(), host.start()))

    def frozen_host(self):
        def freeze(host):
            host.process.signal_group(signal.SIGSTOP)
            time.sleep(2 * LEASE)
            host.process.signal_group(signal.SIGCONT)

        self._with_host("frozen host", freeze)

    def partition(self):
        def part(host):
            host.link.cut()
            time.sleep(2 * LEASE)
            host.link.heal()

        self._with_host("partition", part)

    def late_put(self):
        """Freeze a host with its commit or its visible copy in flight, until a newer one is out."""
        ending = self._random.choice([".json", ".parquet"]) if self._reader.names else ".parquet"

        def delay(host):
            caught, deliver = [], threading.Event()

            def is_data(request):
                if request.method == "PUT" and request.path.endswith(ending):
                    name = request.path.rpartition("/")[2].removesuffix(ending)
                    caught.extend({self._reader.names.get(name, name)} & self._subjects.keys())
                return bool(caught)

            host.s3.fail(deliver.wait, is_data)
            if _within(20, lambda: caught):
                host.process.signal_group(signal.SIGSTOP)
                newer = self._subjects[caught[0]].republish()
                if _within(40, lambda: self._reader.versions.get(caught[0], 0) >= newer):
                    self.struck["late put"] += 1
            deliver.set()
            time.sleep(1)
            host.process.signal_group(signal.SIGCONT)

        self._with_host(None, delay)

    def redis_restart(self):
        self._redis.primary.kill()
        self._redis.primary.start()
        self.struck["Redis killed"] += 1

    def redis_failover(self):
        def is_ready():
            facts = self._redis.replica.client.info()
            is_saving = facts["aof_rewrite_in_progress"] or facts["aof_rewrite_scheduled"]
            return facts.get("master_link_status") == "up" and not is_saving

        if _within(20, is_ready):
            self._redis.fail_over()
            self.struck["Redis failover"] += 1

    def _subject(self, prefix=""):
        names = [name for name in self._subjects if name.startswith(prefix)]
        return self._subjects[self._random.choice(names)]

    def _at_origin(self, kind, subject=None, status=None, **fault):
        subject = subject or self._subject()
        if isinstance(subject.origin, Relay):
            kind += f" at {subject.name[:-1]}"
        status = 421 if status and subject.origin.scheme == "ftp" else status
        scripted = Fault(
            before=lambda: self.struck.update([kind]),
            status=status,
            framing=subject.framing,
            **fault,
        )
        subject.origin.script(f"/{self._random.choice(subject.paths)}", scripted)

    def _at_s3(self, kind, action):
        def is_write(request):
            self.struck[kind] += request.writes
            return request.writes

        self._random.choice(self._hosts).s3.fail(action, is_write)

    def _kill(self, kind, victims_of):
        host, draw = self._random.choice(self._hosts), self._random.random()
        with suppress(psutil.NoSuchProcess, IndexError):
            victims = victims_of(psutil.Process(host.process.pid))
            victims[int(draw * len(victims))].kill()
            self.struck[kind] += 1

    def _with_host(self, kind, act):
        """Act in the background on a host that no other fault holds, leaving one host free."""
        draw = self._random.random()
        free = [host for host in self._hosts if not host.busy.locked()]
        if len(free) < 2:
            return
        host = free[int(draw * len(free))]
        host.busy.acquire()

        def run():
            try:
                act(host)
                self.struck.update([kind] if kind else [])
            finally:
                host.busy.release()

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _in_background(self, kind, act):
        """One of each kind at a time."""

        def run():
            try:
                act()
                self.struck[kind] += 1
            finally:
                self._busy[kind].release()

        if self._busy[kind].acquire(blocking=False):
            self._threads.append(threading.Thread(target=run, daemon=True))
            self._threads[-1].start()

    def wait_for_hosts(self):
        for thread in self._threads:
            thread.join()


def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
