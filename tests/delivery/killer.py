"""Pushes in a process of their own, which gets SIGKILL at the step that the test names.

A step is a statement that changes something, a commit, a written object or a batch of rows.
Each push is forked from one process that has done the slow imports.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile


class Killer:
    def __init__(self):
        command = [sys.executable, __file__]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def kills_at(self, step, lake, url):
        """False if the push succeeded before it came to that step."""
        order = json.dumps([step, lake, url, dict(os.environ)])
        print(order, file=self._process.stdin, flush=True)
        status = int(self._process.stdout.readline())
        assert status in (0, -signal.SIGKILL)
        return bool(status)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()


def _arm(fatal):
    steps = itertools.count()

    def step():
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def before(owner, name):
        function = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: step() or function(*given, **named))

    def batches(*arguments, real=rows.Rows._batches):
        for batch in real(*arguments):
            step()
            yield batch
        step()

    def changing(self, statement, *parameters, real=postgres.PostgresSession.run):
        if not statement.startswith(("SET", "SELECT")):
            step()
        real(self, statement, *parameters)

    rows.Rows._batches = batches
    postgres.PostgresSession.run = changing
    before(postgres.PostgresSession, "commit")
    before(delta_log, "_put_once")
    for store in (DiskStore, S3Store):
        before(store, "delete")
    for target in (postgres.PostgresTarget, delta.DeltaTarget):
        before(target, "write")
    before(push, "PushReport")

    def recorded(self, key, *given, **named):
        token = puts[type(self)](self, key, *given, **named)
        step()
        return token

    puts = {store: store.put for store in (DiskStore, S3Store)}
    DiskStore.put = S3Store.put = recorded


if __name__ == "__main__":
    import pandas  # noqa: F401  pyarrow would import it in each push.

    from ingest import Lake
    from ingest.delivery import delta, delta_log, postgres, push, rows
    from ingest.lake.storage.disk import DiskStore
    from ingest.lake.storage.s3 import S3Store

    for line in sys.stdin:
        if not (child := os.fork()):
            fatal, lake, url, environment = json.loads(line)
            os.environ.clear()
            os.environ.update(environment)
            tempfile.tempdir = None
            _arm(fatal)
            Lake(lake).push("sih/rd", url, accept_types=True)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
