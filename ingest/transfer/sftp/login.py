"""Where an SFTP address leads and how to log in there, from the worker's ~/.ssh and ~/.netrc."""

import getpass
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import paramiko

from ingest.core.errors import PermanentError
from ingest.core.model import AddressPolicy
from ingest.core.urls import Server, server_of
from ingest.transfer.address_policy import must_be_public
from ingest.transfer.credentials import login_for

_KNOWN_HOSTS = "~/.ssh/known_hosts /etc/ssh/ssh_known_hosts"


@dataclass(frozen=True)
class Login:
    """Only requests with equal logins share a connection."""

    server: Server
    public_only: bool
    user: str
    password: str | None = field(repr=False)
    uses_keys: bool
    key_files: tuple[str, ...]
    known_hosts: tuple[Path, ...]


def login_at(url: str, policy: AddressPolicy) -> Login:
    """An API job gets only the host's own entry in .netrc: no key, no agent and no SSH config."""
    server, parts = server_of(url), urlsplit(url)
    uses_keys = not policy.public_only
    config = _ssh_config(server.host) if uses_keys else paramiko.SSHConfigDict()
    netrc_user, password = login_for(server.host) or (None, None)
    user = unquote(parts.username or "") or netrc_user or config.get("user") or getpass.getuser()
    if user != netrc_user:
        password = None
    if not (uses_keys or password):
        raise PermanentError(
            f"an API job never uses the worker's SSH keys, and {server.host} has no password for "
            "this user in the worker's ~/.netrc. Add one, or mirror it from the config file."
        )
    port = parts.port or int(config.get("port", server.port))
    server = server._replace(host=config.get("hostname", server.host), port=port)
    known_hosts = config.get("userknownhostsfile", _KNOWN_HOSTS).split()
    return Login(
        server,
        must_be_public(server, policy),
        user,
        password,
        uses_keys,
        tuple(file for file in config.get("identityfile", ()) if Path(file).exists()),
        tuple(Path(file).expanduser() for file in known_hosts),
    )


def _ssh_config(host: str) -> paramiko.SSHConfigDict:
    path = Path("~/.ssh/config").expanduser()
    try:
        return paramiko.SSHConfig.from_text(
            path.read_text("utf-8") if path.exists() else ""
        ).lookup(host)
    except (OSError, ValueError, paramiko.SSHException) as error:
        raise PermanentError(f"{path} cannot be read: {error}. Correct it.") from None
