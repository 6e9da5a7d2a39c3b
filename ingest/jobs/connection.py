"""The connection to Redis, and the Lua scripts that make each change atomic."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from ingest.errors import IngestError, UsageError
from ingest.jobs.report import OUTCOMES, FileReport
from ingest.settings import Settings

QUEUE = "ingest"
UNACKED_KEY = "ingest:unacked"
SOCKET_TIMEOUT = 4

Reports = Iterable[tuple[int, FileReport]]


class BrokerError(IngestError):
    """Redis does not answer, or refuses us."""


class LeaseLostError(Exception):
    """The work was cancelled, or given to another host. Stop, and leave it be."""


def key(*parts: str) -> str:
    return ":".join(("ingest", *parts))


def flatten(reports: Reports) -> Iterator[str | int]:
    """The arguments of `write_files` in common.lua."""
    for entry, report in reports:
        yield entry
        yield report.state if report.state in OUTCOMES else ""
        yield report.model_dump_json(exclude_defaults=True)


def _address(url: str) -> str:
    """Where the broker is, fit to be shown."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("redis", "rediss"):
            return f"{parts.hostname or 'localhost'}:{parts.port or 6379}"
        if parts.scheme == "redis+socket":
            return parts.path
    raise UsageError(
        "The broker's URL is not a Redis URL. Write it as redis://[:password@]host:6379/0, "
        "rediss://... or redis+socket:///path."
    )


class Broker:
    """`patience` is how many times a command is sent again, half a second apart."""

    def __init__(self, url: str | None, settings: Settings, patience: int = 0) -> None:
        self.url = url or settings.broker_url or ""
        if not self.url:
            raise UsageError(
                "No broker is set. Set INGEST_BROKER_URL to the service's Redis, such as "
                "redis://localhost:6379/0, or use `ingest run`, which needs none."
            )
        self.settings = settings
        self.address = _address(self.url)
        self._patience = patience
        self._scripts: dict[str, Any] = {}
        self._threads = threading.local()

    @property
    def redis(self) -> Any:
        """The pool tests a connection on each use, which costs as much as the command.

        A patient broker need not: it reconnects on failure. So each of its threads keeps one.
        """
        if not self._patience:
            return self._pooled
        if not hasattr(self._threads, "client"):
            self._threads.client = self._pooled.client()
        return self._threads.client

    @cached_property
    def _pooled(self) -> Any:
        """Made on first use, since importing redis would double a web app's cost of Ingest."""
        from redis import Redis
        from redis.backoff import ConstantBackoff
        from redis.retry import Retry

        try:
            return Redis.from_url(
                self.url.replace("redis+socket://", "unix://").replace("virtual_host=", "db="),
                decode_responses=True,
                protocol=2,
                socket_timeout=SOCKET_TIMEOUT,
                socket_connect_timeout=SOCKET_TIMEOUT,
                retry=Retry(ConstantBackoff(0.5), self._patience),
                max_connections=10_000,
            )
        except ValueError as error:
            raise UsageError(f"The broker's URL has a wrong option: {error}") from None

    @contextmanager
    def reachable(self) -> Iterator[None]:
        """Turn Redis's errors into ours, without the URL's password."""
        from redis import RedisError

        try:
            yield
        except RedisError as error:
            raise BrokerError(
                f"Redis at {self.address} failed: {str(error).rstrip('.')}. "
                "Check that it is running, and INGEST_BROKER_URL."
            ) from None

    def run(self, script: str, operation: str, *arguments: str | float) -> Any:
        if script not in self._scripts:
            folder = files("ingest.jobs") / "lua"
            parts = [(folder / f"{name}.lua").read_text() for name in ("common", script)]
            dispatch = "return ops[ARGV[1]](unpack(ARGV, 4))"
            self._scripts[script] = self._pooled.register_script("\n".join([*parts, dispatch]))
        times = (self.settings.lease_seconds, self.settings.job_ttl)
        with self.reachable():
            return self._scripts[script](args=[operation, *times, *arguments], client=self.redis)
