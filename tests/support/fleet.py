"""The real command and real workers, for tests and benchmarks."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

INGEST = [sys.executable, "-P", "-m", "ingest"]


def environment(env):
    return {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def files(self):
        """The report's entries, by the last segment of their source."""
        return {file["source"].rpartition("/")[2]: file for file in self.json["files"]}


def ingest(*arguments, env=None, cwd=None, status=None):
    """Run the command to its end. It must print no traceback, and exit with `status` if given."""
    command = [*INGEST, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(env), cwd=cwd, capture_output=True, text=True, timeout=280
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return Result(command, done.returncode, done.stdout, done.stderr)


def wait_until(condition, what="the condition", seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


class Process:
    """A command in a process group of its own, so that a signal can reach all of it."""

    def __init__(self, *arguments, log, env=None, cwd=None, command=INGEST):
        self.log = Path(log)
        with self.log.open("a") as output:
            self.popen = subprocess.Popen(
                [*command, *map(str, arguments)],
                env=environment(env),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        """SIGTERM, as a deploy would. Returns the exit status."""
        if self.popen.poll() is None:
            self.signal_group(signal.SIGCONT)
            self.popen.terminate()
            try:
                self.popen.wait(60)
            finally:
                self.signal_group(signal.SIGKILL)
        return self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Fleet:
    """Workers on one broker. Each named host has its own scratch folder and log."""

    def __init__(self, folder, broker_url, env=None):
        self.folder = Path(folder)
        self.env = {"INGEST_BROKER_URL": broker_url, **(env or {})}
        self._processes = []

    def scratch(self, host):
        return self.folder / f"scratch-{host}"

    def worker(self, host="a", concurrency=2, env=None, command=INGEST):
        env = {"INGEST_SCRATCH_DIR": self.scratch(host), **(env or {})}
        return self.start(
            "worker", "--concurrency", concurrency, name=host, env=env, command=command
        )

    def start(self, *arguments, name=None, env=None, command=INGEST):
        log = self.folder / f"{name or arguments[0]}.log"
        process = Process(*arguments, log=log, env={**self.env, **(env or {})}, command=command)
        self._processes.append(process)
        return process

    def leftovers(self):
        """What is in any scratch folder, apart from the locks of live workers."""
        return [path for path in self.folder.glob("scratch-*/*") if not path.name.startswith(".")]

    def logs(self):
        return "\n".join(f"{log.name}:\n{log.read_text()}" for log in self.folder.glob("*.log"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.stop()
