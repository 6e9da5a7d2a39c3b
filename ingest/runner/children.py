"""Child processes that end when their parent does, however it goes: they watch their stdin."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable

_EXIT_SECONDS = 30


def spawn(module: str, *arguments: str, own_session: bool = False) -> "subprocess.Popen[str]":
    # -P: the user's folder may hold a redis.py or celery.py of their own.
    command = [sys.executable, "-P", "-m", module, *arguments]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, start_new_session=own_session
    )


def dismiss(child: "subprocess.Popen[str]") -> None:
    try:
        child.communicate(timeout=_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def when_dismissed(action: Callable[[], None]) -> None:
    def watch() -> None:
        while os.read(0, 1):  # Not sys.stdin, whose lock would hang the interpreter's exit.
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()
