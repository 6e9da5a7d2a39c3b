"""Redis clients that follow a failover, and take a URL as Celery spells it."""

import re
from typing import Any

import redis
from redis.backoff import ConstantBackoff, NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from ingest.core.errors import UsageError

# The first comes from inside a script before Redis 7, and the second ends a blocking read.
_DEMOTED = re.compile(r"-READONLY |^UNBLOCKED ")


class DemotedError(redis.ConnectionError):
    """The server has become a replica, and refused the command."""


class _FollowsFailover:
    """An open connection stays with the old primary. Only a new one reaches its successor."""

    def read_response(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)  # type: ignore[misc]
        except redis.ResponseError as error:
            if not (isinstance(error, redis.ReadOnlyError) or _DEMOTED.search(str(error))):
                raise
            self.disconnect()
            raise DemotedError("it is a read-only replica, not the primary") from None


class TcpConnection(_FollowsFailover, redis.Connection):
    pass


class TlsConnection(_FollowsFailover, redis.SSLConnection):
    pass


def connect(url: str, timeout: float, resends: int) -> redis.Redis:
    url = url.replace("redis+socket://", "unix://").replace("virtual_host=", "db=")
    try:
        given: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"The broker's URL has a wrong option: {error}") from None
    if "ssl_cert_reqs" in given:
        given["ssl_cert_reqs"] = given["ssl_cert_reqs"].removeprefix("CERT_").lower()
    if not url.startswith("unix:"):
        given["connection_class"] = TlsConnection if url.startswith("rediss:") else TcpConnection
    # What a replica refused was not done, so it is always safe to send it once more.
    once = Retry(NoBackoff(), 1, supported_errors=(DemotedError,))
    defaults: dict[str, Any] = {
        "decode_responses": True,
        "protocol": 2,
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "retry": Retry(ConstantBackoff(0.5), resends) if resends else once,
        "max_connections": 10_000,
    }
    return redis.Redis.from_pool(redis.ConnectionPool(**(defaults | given)))
