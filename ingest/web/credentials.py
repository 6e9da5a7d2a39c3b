"""The tokens, what each allows, and the sessions that browsers get for them."""

import hmac
import secrets
from contextvars import ContextVar
from typing import Literal, NamedTuple

from pydantic import SecretStr

from ingest.core.errors import UsageError
from ingest.service.jobs.connection import Broker, key

SESSION_COOKIE = "ingest_session"
SESSION_SECONDS = 12 * 3600

Role = Literal["operator", "reader"]


class Visitor(NamedTuple):
    """On a server with no token, anyone can change things without signing in."""

    is_signed_in: bool
    can_change: bool


VISITOR: ContextVar[Visitor] = ContextVar("visitor")


class Credentials:
    """Redis keeps the sessions, so that every server sees one end.

    With no INGEST_API_TOKEN, a random `sign_in_key` stands in for it, and is not required.
    """

    def __init__(self, broker: Broker) -> None:
        settings = broker.settings
        self._broker = broker
        self.are_required = bool(settings.api_token)
        operators = settings.api_token or settings.sign_in_key or SecretStr(secrets.token_urlsafe())
        self.sign_in_key = None if self.are_required else operators.get_secret_value()
        self._tokens: dict[Role, bytes] = {"operator": _bytes(operators)}
        if settings.read_token:
            if not self.are_required or self.role_of_token(_bytes(settings.read_token)):
                raise UsageError(
                    "INGEST_READ_TOKEN would not keep its holders from changing things. "
                    "Set INGEST_API_TOKEN too, to a different value."
                )
            self._tokens["reader"] = _bytes(settings.read_token)

    def role_of_token(self, given: bytes) -> Role | None:
        for role, token in self._tokens.items():
            if token and hmac.compare_digest(given.strip(), token):
                return role
        return None

    def role_of(self, authorization: str, session: str | None) -> Role | None:
        """By a request's Authorization header or, if that has no token, by its cookie."""
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() == "bearer":
            return self.role_of_token(given.encode("latin-1"))
        with self._broker.reachable():
            for role in self._tokens:
                if session and self._broker.redis.exists(self._key(role, session)):
                    return role
        return None

    def new_session(self, role: Role) -> str:
        session = secrets.token_urlsafe()
        with self._broker.reachable():
            self._broker.redis.set(self._key(role, session), "", ex=SESSION_SECONDS)
        return session

    def end_session(self, session: str) -> None:
        with self._broker.reachable():
            self._broker.redis.delete(*(self._key(role, session) for role in self._tokens))

    def _key(self, role: Role, session: str) -> str:
        """It depends on the token, so a new token ends its sessions. It reveals no cookie."""
        return key("session", hmac.digest(self._tokens[role], session.encode(), "sha256").hex())


def _bytes(token: SecretStr) -> bytes:
    return token.get_secret_value().strip().encode()
