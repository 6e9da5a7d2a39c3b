"""One logged-in FTP connection, with ftplib's errors turned into ours.

Paths and replies are Latin-1 strings here: that way any bytes pass unchanged.
"""

import ftplib
import re
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from time import monotonic
from typing import NamedTuple

from ingest.core.errors import IngestError, PermanentError, TransientError, UnreachableError
from ingest.core.settings import Settings
from ingest.core.text import readable
from ingest.core.urls import Server
from ingest.transfer.credentials import login_for
from ingest.transfer.pool import DroppedError, ServerFullError
from ingest.transfer.route import Route
from ingest.transfer.tls import handshake_error, tls_context
from ingest.transfer.transport import CHUNK_BYTES, Watchdog

_CLOSE_TIMEOUT = 0.25
_UNKNOWN_COMMAND = (202, 500, 502, 504)
# 530 is the code of a wrong password and of a full server alike; only the words differ.
_FULL = re.compile(
    r"m.{1,2}xim|too many|limit|\bfull\b|busy|later|exceed|no more|as many", re.IGNORECASE
)


class Answer(NamedTuple):
    code: int
    text: str

    def __str__(self) -> str:
        return f"'{self.code} {readable(self.text.encode('latin-1')).strip()[:200]}'"

    @property
    def is_unknown_command(self) -> bool:
        return self.code in _UNKNOWN_COMMAND


class _Control(ftplib.FTP):
    """Bounds a whole reply, where ftplib bounds each read."""

    deadline = 0.0

    def getline(self) -> str:
        if monotonic() > self.deadline:
            raise TimeoutError
        return super().getline()


class FtpSession:
    def __init__(self, server: Server, public_only: bool, settings: Settings) -> None:
        self.is_reusable = False
        self._server = server
        self._settings = settings
        self._route = Route(server, public_only, settings)
        self._control = _Control(timeout=settings.read_timeout, encoding="latin-1")
        self._data: socket.socket | None = None
        self._ending: Answer | None = None
        self._lacks: set[str] = set()
        try:
            self._log_in(self._connect())
        except BaseException:
            self._control.close()
            raise
        self.is_reusable = True

    def ask(self, command: str) -> Answer:
        with self._translating_errors():
            self._control.putcmd(command)
        return self._next_answer()

    def ask_if_known(self, verb: str, argument: str = "") -> str | None:
        """The text of a positive answer to a command that servers may lack or refuse."""
        if verb in self._lacks:
            return None
        answer = self.ask(f"{verb} {argument}" if argument else verb)
        if answer.is_unknown_command:
            self._lacks.add(verb)
            return None
        return answer.text.strip() if answer.code // 100 == 2 else None

    @cached_property
    def has_mlsd(self) -> bool:
        return bool(re.search(r"(?i)\bMLS[TD]\b", self.ask_if_known("FEAT") or ""))

    def open_data(self) -> None:
        """Connect to the passive port, at the control connection's address whatever is named."""
        text = None if ":" in self._peer else self.ask_if_known("PASV")
        if match := re.search(r"(?:\d+,\s*){4}(\d+),\s*(\d+)", text or ""):
            port = int(match[1]) * 256 + int(match[2])
        elif match := re.search(r"\((.)\1\1(\d+)\1\)", self.ask_if_known("EPSV") or ""):
            port = int(match[2])
        else:
            port = 0
        if not 0 < port < 65536:
            raise TransientError(f"{self._server} offers no passive data connection.")
        self._close_data()
        try:
            self._data = self._route.connect(self._peer, port)
        except OSError as error:
            raise TransientError(
                f"the data connection to {self._server} failed: {_reason(error)}. "
                "A firewall may block its passive ports."
            ) from None

    def start(self, command: str) -> Answer:
        """Ask for data. If the answer's code is under 300, `read_data` and `finish` follow."""
        answer = self.ask(command)
        if answer.code == 200:  # Some servers say this before their 150.
            answer = self._next_answer()
        self._ending = answer if answer.code >= 200 else None
        return answer

    def read_data(self, on_wait: Callable[[], None]) -> Iterator[bytes]:
        assert self._data
        data, watchdog = self._data, Watchdog(self._settings, on_wait)

        def receive(seconds: float) -> bytes:
            if data.gettimeout() != seconds:
                data.settimeout(seconds)
            return data.recv(CHUNK_BYTES)

        try:
            if isinstance(self._socket, ssl.SSLSocket):
                # Many servers demand the control's session, as proof that we are the same client.
                data = self._data = self._socket.context.wrap_socket(
                    data, server_hostname=self._server.host, session=self._socket.session
                )
            while chunk := watchdog.read(receive):
                yield chunk
        except OSError as error:
            raise TransientError(f"the data connection broke: {_reason(error)}.") from None
        if isinstance(data, ssl.SSLSocket):
            with suppress(OSError):
                data.unwrap()
        self._close_data()

    def finish(self) -> Answer:
        answer = self._ending or self._next_answer()
        if answer.code // 100 != 2:
            raise TransientError(f"the server ended the transfer with {answer}.")
        return answer

    def close(self) -> None:
        """Wait a moment for the server to hang up, so that it never counts one client too many."""
        self._close_data()
        with suppress(OSError):
            self._socket.settimeout(_CLOSE_TIMEOUT)
            self._socket.sendall(b"QUIT\r\n")
            for _ in range(4):
                if not self._socket.recv(4096):
                    break
        self._control.close()

    @property
    def _socket(self) -> socket.socket:
        assert self._control.sock
        return self._control.sock

    def _close_data(self) -> None:
        if self._data:
            self._data.close()

    def _connect(self) -> Answer:
        try:
            *others, last = self._route.addresses()
            for address in others:
                with suppress(OSError):
                    return self._greeting_from(address)
            return self._greeting_from(last)
        except (OSError, EOFError, ftplib.Error) as error:
            raise self._unreachable(_reason(error)) from None

    def _greeting_from(self, address: str) -> Answer:
        self._control.close()
        self._peer = address
        self._attach(self._route.connect(address, self._server.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answer = self._read_answer()
        return self._read_answer() if answer.code == 120 else answer

    def _attach(self, connection: socket.socket) -> None:
        self._control.sock = connection
        self._control.file = connection.makefile("r", encoding="latin-1")

    def _log_in(self, greeting: Answer) -> None:
        if greeting.code != 220:
            raise self._if_full(greeting) or self._unreachable(f"it greeted with {greeting}")
        if self._server.scheme == "ftps":
            self._start_tls()
        user, password = login_for(self._server.host) or ("anonymous", "anonymous@")
        answer = self._ask_at_login("USER", user)
        if answer.code == 331:
            answer = self._ask_at_login("PASS", password)
        if answer.code // 100 == 4:
            raise TransientError(f"{self._server} put off the login with {answer}.")
        if answer.code // 100 != 2:
            raise PermanentError(
                f"{self._server} refused the login with {answer}. "
                f"Put a login and password for {self._server.host} in the worker's .netrc."
            )
        for command in ["PBSZ 0", "PROT P"] * (self._server.scheme == "ftps") + ["TYPE I"]:
            if (answer := self.ask(command)).code // 100 != 2:
                raise TransientError(f"{self._server} answered {command} with {answer}.")

    def _ask_at_login(self, verb: str, value: str) -> Answer:
        with self._translating_errors():
            self._control.putcmd(f"{verb} {value.encode().decode('latin-1')}")
            answer = self._read_answer()
        if full := self._if_full(answer):
            raise full
        return answer

    def _start_tls(self) -> None:
        context = tls_context(self._server, self._settings)
        if (answer := self._ask_at_login("AUTH", "TLS")).code != 234:
            raise PermanentError(
                f"{self._server} does not offer TLS: it answered {answer}. "
                "Use ftp:// if a connection in the clear will do."
            )
        with self._translating_errors():
            self._attach(context.wrap_socket(self._socket, server_hostname=self._server.host))

    def _if_full(self, answer: Answer) -> IngestError | None:
        if answer.code == 421 or (answer.code >= 400 and _FULL.search(answer.text)):
            return ServerFullError(f"{self._server} is full: it answered {answer}.")
        return None

    def _unreachable(self, reason: str) -> UnreachableError:
        return UnreachableError(
            f"could not connect to {self._server}: {reason}. Either the server is down, or it "
            "does not answer this network: DATASUS often times out from outside Brazil. "
            "INGEST_FTP_PROXY and INGEST_DATASUS_FALLBACKS give other ways to it."
        )

    def _read_answer(self) -> Answer:
        self._control.deadline = monotonic() + self._settings.read_timeout
        text = self._control.getmultiline()
        if not re.match("[1-5][0-9][0-9]", text):
            raise ftplib.Error(f"'{text[:80]}' is not an FTP reply")
        return Answer(int(text[:3]), text[4:])

    def _next_answer(self) -> Answer:
        with self._translating_errors():
            answer = self._read_answer()
        if answer.code == 421:
            self.is_reusable = False
            raise DroppedError(f"{self._server} closed the connection with {answer}.")
        return answer

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ftplib.Error) as error:
            self.is_reusable = False
            if refusal := handshake_error(self._server, error):
                raise refusal from None
            kind = TransientError if isinstance(error, TimeoutError) else DroppedError
            raise kind(f"the connection to {self._server} was lost: {_reason(error)}.") from None


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it timed out"
    return getattr(error, "strerror", None) or str(error) or "the server hung up"
