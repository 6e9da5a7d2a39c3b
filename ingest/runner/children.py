"""Child processes that watch their stdin, and so end with their parent, however it goes."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

EXIT_TIMEOUT = 30


def python() -> list[str]:
    utf8 = ["-X", "utf8"] if sys.getfilesystemencoding() in ("ascii", "utf-8") else []
    # -P: the user's folder may hold a redis.py or celery.py of their own.
    return [sys.executable, "-P", *utf8]


def spawn(
    module: str, *arguments: str, own_session: bool = False, env: Mapping[str, str] | None = None
) -> "subprocess.Popen[str]":
    """Run a module. `env` is added to our own variables."""
    return subprocess.Popen(
        [*python(), "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **(env or {})},
        start_new_session=own_session,
    )


def ask_to_exit(child: "subprocess.Popen[str]") -> None:
    """Closing the pipe is not enough: a fork of the calling program holds it open too."""
    assert child.stdin
    if not child.stdin.closed:
        with suppress(BrokenPipeError), child.stdin:
            child.stdin.write("\n")


def dismiss(child: "subprocess.Popen[str]") -> None:
    with child:
        ask_to_exit(child)
        try:
            child.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            child.kill()


def first_line() -> str:
    """What the parent tells its child. A buffer could swallow the request to exit as well."""
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        return stdin.readline().decode().strip()


def when_dismissed(action: Callable[[], None]) -> None:
    def watch() -> None:
        os.read(0, 1)  # Not sys.stdin, whose lock would hang the interpreter's exit.
        action()

    threading.Thread(target=watch, daemon=True).start()
