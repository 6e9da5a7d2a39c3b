"""The connection to Redis, and the Lua scripts that make each change atomic."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import urlsplit

from ingest.core.errors import BrokerError, UsageError
from ingest.core.settings import Settings
from ingest.mirror.leases import Reports
from ingest.mirror.report import OUTCOMES

QUEUE = "ingest"
UNACKED_KEY = "ingest:unacked"
SOCKET_TIMEOUT = 4

HostRole = Literal["download", "convert"]


def queue_of(role: HostRole, host: str) -> str:
    return f"{QUEUE}.{role}.{host}"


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
    """`resends` is how many times a command is sent again, half a second apart."""

    def __init__(self, url: str | None, settings: Settings, resends: int = 0) -> None:
        self.url = url or settings.broker_url or ""
        if not self.url:
            raise UsageError(
                "No broker is set. Set INGEST_BROKER_URL to the service's Redis, such as "
                "redis://localhost:6379/0, or use `ingest run`, which needs none."
            )
        self.settings = settings
        self.address = _address(self.url)
        self._resends = resends
        self._scripts: dict[str, Any] = {}

    @cached_property
    def redis(self) -> Any:
        """Made on first use, since importing redis would double a web app's cost of Ingest."""
        from ingest.service.jobs.redis_client import connect

        return connect(self.url, SOCKET_TIMEOUT, self._resends)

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
            folder = files("ingest.service.jobs") / "lua"
            parts = [(folder / f"{name}.lua").read_text() for name in ("common", script)]
            dispatch = "return ops[ARGV[1]](unpack(ARGV, 4))"
            self._scripts[script] = self.redis.register_script("\n".join([*parts, dispatch]))
        times = (self.settings.lease_seconds, self.settings.job_ttl)
        with self.reachable():
            return self._scripts[script](args=[operation, *times, *arguments])
