"""Child processes that watch their stdin, and so end with their parent, however it goes."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

_EXIT_TIMEOUT = 30


def python() -> list[str]:
    utf8 = ["-X", "utf8"] if sys.getfilesystemencoding() in ("ascii", "utf-8") else []
    # -P: the user's folder may hold a redis.py or celery.py of their own.
    return [sys.executable, "-P", *utf8]


class ModuleProcess:
    """Runs a module. `env` is added to our own variables."""

    def __init__(self, module: str, *arguments: str, env: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            [*python(), "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **env},
            start_new_session=True,  # Ctrl-C reaches it only through us, and so in order.
        )

    def status(self) -> int | None:
        return self.process.poll()

    def ask_to_exit(self) -> None:
        """Closing the pipe is not enough, if a fork of this program holds it open too."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            with suppress(BrokenPipeError), self.process.stdin as pipe:
                pipe.write(b"\n")

    def stop(self) -> None:
        with self.process:
            self.ask_to_exit()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_TIMEOUT)
            # Its own children, such as redis-server, would keep the port from its successor.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)


def when_dismissed(action: Callable[[], None]) -> None:
    def watch() -> None:
        os.read(0, 1)  # Not sys.stdin, whose lock would hang the interpreter's exit.
        action()

    threading.Thread(target=watch, daemon=True).start()
