"""One SSH connection to a server whose key is known, and paramiko's errors turned into ours."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, cast

import paramiko
from paramiko.hostkeys import InvalidHostKey

from ingest.core.errors import IngestError, PermanentError, UnreachableError
from ingest.core.settings import Settings
from ingest.transfer.pool import DroppedError
from ingest.transfer.route import Route
from ingest.transfer.sftp.login import Login
from ingest.transfer.transport import Watchdog

_BROKEN = (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError)

# It logs a traceback for each broken connection, besides raising the error that we report.
logging.getLogger("ingest.paramiko").setLevel(logging.CRITICAL)


class SftpSession:
    def __init__(self, login: Login, settings: Settings) -> None:
        self.is_reusable = True
        self._login = login
        self._settings = settings
        self._ssh = paramiko.SSHClient()
        self._ssh.set_log_channel("ingest.paramiko")
        self._ssh.set_missing_host_key_policy(_RefuseUnknownHost(login))
        try:
            self._load_host_keys()
            with self.explaining():
                self._channel = _WatchedChannel(self._log_in(), Watchdog(settings, lambda: None))
                self.client = paramiko.SFTPClient(cast(paramiko.Channel, self._channel))
        except BaseException:
            self.close()
            raise

    def watch(self, on_wait: Callable[[], None]) -> None:
        """Start the watchdog for a new request."""
        self._channel.watchdog = Watchdog(self._settings, on_wait)

    def close(self) -> None:
        self._ssh.close()

    @contextmanager
    def explaining(self, absent: type[IngestError] = PermanentError) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, PermissionError) as error:
            raise absent(f"the server says '{error.strerror}'. Check the path.") from None
        except UnicodeDecodeError:
            raise PermanentError("a name in this folder is not UTF-8. Name the files.") from None
        except _BROKEN as error:
            cause = str(error).strip(": .") or "it hung up"
            raise DroppedError(f"the connection to {self._login.server} broke: {cause}.") from None

    def _load_host_keys(self) -> None:
        for path in filter(Path.exists, self._login.known_hosts):
            try:
                self._ssh.load_system_host_keys(str(path))
            except (OSError, ValueError, InvalidHostKey):
                raise PermanentError(
                    f"{path} cannot be read, or has a line that starts with @. Name a file of "
                    "plain host keys with UserKnownHostsFile in ~/.ssh/config."
                ) from None

    def _log_in(self) -> paramiko.Channel:
        login, timeout = self._login, self._settings.read_timeout
        connection, began = self._connect(), monotonic()
        try:
            self._ssh.connect(
                login.server.host,
                login.server.port,
                login.user,
                login.password,
                key_filename=list(login.key_files),  # type: ignore[arg-type]  # It takes a list.
                allow_agent=login.uses_keys,
                look_for_keys=login.uses_keys,
                sock=connection,
                timeout=timeout,
                banner_timeout=timeout,
                auth_timeout=timeout,
            )
        except paramiko.BadHostKeyException as error:
            raise PermanentError(
                f"the key of {login.server} has changed to {error.key.fingerprint}. Ask the "
                "server's owner whether that is right before you replace it in known_hosts."
            ) from None
        except paramiko.SSHException:
            # paramiko raises the same errors for a refusal, a stall and a broken connection.
            transport = self._ssh.get_transport()
            if not (transport and transport.is_active()) or monotonic() - began >= timeout:
                raise
            raise PermanentError(
                f"{login.server} refused the login of {login.user}. Give the worker a key in "
                "~/.ssh or in its SSH agent, or a password in ~/.netrc."
            ) from None
        channel = cast(paramiko.Transport, self._ssh.get_transport()).open_session(timeout=timeout)
        # paramiko would wait for ever for the answer to this request.
        alarm = threading.Timer(timeout, self.close)
        alarm.start()
        try:
            channel.invoke_subsystem("sftp")
        finally:
            alarm.cancel()
        return channel

    def _connect(self) -> socket.socket:
        server = self._login.server
        route = Route(server, self._login.public_only, self._settings)
        try:
            *others, last = route.addresses()
            for address in others:
                with suppress(OSError):
                    return route.connect(address, server.port)
            return route.connect(last, server.port)
        except OSError as error:
            raise UnreachableError(f"could not connect to {server}: {error}.") from None


class _RefuseUnknownHost(paramiko.MissingHostKeyPolicy):
    def __init__(self, login: Login) -> None:
        self._server = login.server

    def missing_host_key(self, client: Any, hostname: str, key: paramiko.PKey) -> None:
        _, host, port = self._server
        raise PermanentError(
            f"the key of {self._server} is not known. It is {key.fingerprint}. If the server's "
            f"owner confirms that, run on the worker: ssh-keyscan -p {port} {host} "
            ">> ~/.ssh/known_hosts"
        )


class _WatchedChannel:
    """Puts the SFTP client's reads under the watchdog."""

    def __init__(self, channel: paramiko.Channel, watchdog: Watchdog) -> None:
        self._channel = channel
        self.watchdog = watchdog

    def recv(self, size: int) -> bytes:
        def receive(seconds: float) -> bytes:
            self._channel.settimeout(seconds)
            return self._channel.recv(size)

        return self.watchdog.read(receive)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)
