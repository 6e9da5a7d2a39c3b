"""`ingest up`: the whole service on one machine, with each process restarted when it dies."""

import fcntl
import hashlib
import os
import secrets
import shlex
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_state_path

from ingest.core.bind import LOOPBACK, listen, sign_in_link
from ingest.core.errors import BrokerError, UsageError
from ingest.core.settings import Settings
from ingest.lake.storage.location import normalise
from ingest.runner.children import ModuleProcess
from ingest.runner.embedded_redis import EmbeddedBroker
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.stats import read_stats
from ingest.tasks.restarts import Supervised, stop_all

_NAP = 0.1
_WRONG_USAGE = 2

_Part = Supervised[ModuleProcess]


def serve(
    settings: Settings, lake: str, port: int, config: Path | None, say: Callable[[str], None]
) -> None:
    """Run until SIGTERM or SIGINT. `say` is given the addresses once they all answer."""
    lake = normalise(lake)
    listen(LOOPBACK, port).close()
    flower_port = _port_after(port)
    flower_url = os.environ.get("INGEST_FLOWER_URL") or f"http://{LOOPBACK}:{flower_port}/"
    sign_in_key = "" if settings.api_token else secrets.token_urlsafe()
    ports = {"ingest serve": port, "ingest flower": flower_port}
    parts: list[_Part] = []
    stopping = False

    def on_signal(*_: object) -> None:
        nonlocal stopping
        if stopping:  # The second is passed on, and makes the worker stop without finishing.
            for child in filter(None, [part.child for part in parts]):
                child.process.terminate()
        stopping = True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    with _broker(settings, lake) as (url, broker_parts), ExitStack() as stack:
        stack.callback(stop_all, parts)
        parts += [
            _command(url, "worker", INGEST_LAKE=lake),
            _command(
                url,
                "serve",
                "--port",
                str(port),
                INGEST_LAKE=lake,
                INGEST_FLOWER_URL=flower_url,
                INGEST_SIGN_IN_KEY=sign_in_key,
            ),
            _command(url, "flower", "--port", str(flower_port)),
            # Only beat reads the file, since INGEST_LAKE would override its mirrors' own lakes.
            *([_command(url, "beat", "--config", str(config))] if config else []),
        ]
        everything: list[Supervised[Any]] = [*broker_parts, *parts]
        broker, is_ready = Broker(url, settings), False
        while not stopping:
            _require_started(parts, is_ready, ports)
            if not is_ready and (is_ready := _is_ready(broker, ports.values())):
                address = _assignment(url, lake) if broker_parts else broker.address
                say(f"Dashboard and API  http://{LOOPBACK}:{port}/")
                if sign_in_key:
                    link = stack.enter_context(sign_in_link(LOOPBACK, port, sign_in_key))
                    say(f"Sign in            {link}")
                say(f"Flower             http://{LOOPBACK}:{flower_port}/")
                say(f"Lake               {lake}")
                say(f"Broker             {address}")
            for part in everything:
                part.reap()
                part.revive()
            time.sleep(_NAP)


def _state_folder(lake: str) -> Path:
    return user_state_path("ingest") / hashlib.sha256(lake.encode()).hexdigest()[:16]


def _assignment(url: str, lake: str) -> str:
    """The URL holds a password, so a log gets only the name of the file that has it."""
    note = shlex.quote(str(_state_folder(lake) / "broker-url"))
    return f"INGEST_BROKER_URL={url if sys.stdout.isatty() else f'$(cat {note})'}"


def _command(broker_url: str, *arguments: str, **variables: str) -> _Part:
    environment = {"INGEST_BROKER_URL": broker_url, "INGEST_CONFIG": "", **variables}
    start = partial(ModuleProcess, "ingest.runner.up_child", *arguments, env=environment)
    return Supervised(f"ingest {arguments[0]}", start)


@contextmanager
def _broker(
    settings: Settings, lake: str
) -> Iterator[tuple[str, list[Supervised[EmbeddedBroker]]]]:
    """The Redis that INGEST_BROKER_URL names, or else our own, at the URL that it had last time."""
    folder = _state_folder(lake)
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            note = stack.enter_context((folder / "broker-url").open("a+"))
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another `ingest up` serves {lake}. Use it, or stop it.") from None
        except OSError as error:
            raise UsageError(
                f"Cannot write in {folder}: {error.strerror}. Point XDG_STATE_HOME elsewhere."
            ) from None
        note.seek(0)
        url = note.read()
        if settings.broker_url and settings.broker_url != url:
            _require_answer(Broker(None, settings))
            yield settings.broker_url, []
            return
        url = url if url and _is_free(urlsplit(url).port or 0) else ""
        part = Supervised("The broker", lambda: EmbeddedBroker(folder, url))
        stack.callback(part.stop)
        assert part.child
        url = part.child.url  # Its successors get the same.
        note.truncate(0)
        print(url, end="", file=note, flush=True)
        yield url, [part]


def _require_answer(broker: Broker) -> None:
    try:
        read_stats(broker)
    except BrokerError as error:
        raise UsageError(f"{error} Unset it, and `ingest up` starts its own broker.") from None


def _require_started(parts: Sequence[_Part], is_ready: bool, ports: Mapping[str, int]) -> None:
    """Another program may take a port at any time, and answer there in our place."""
    for part in parts:
        is_refused = part.child and part.child.status() == _WRONG_USAGE
        if is_refused and (part.name in ports or not is_ready):
            place = f" on port {ports[part.name]}" if part.name in ports else ""
            raise UsageError(f"`{part.name}` could not start{place}. Its reason is above.")


def _is_ready(broker: Broker, ports: Iterable[int]) -> bool:
    try:
        for port in ports:
            socket.create_connection((LOOPBACK, port), timeout=1).close()
        return bool(read_stats(broker).hosts)
    except (OSError, BrokerError):
        return False


def _is_free(port: int) -> bool:
    try:
        listen(LOOPBACK, port).close()
    except (UsageError, OverflowError):
        return False
    return True


def _port_after(port: int) -> int:
    with listen(LOOPBACK, port + 1 if _is_free(port + 1) else 0) as listener:
        return int(listener.getsockname()[1])
