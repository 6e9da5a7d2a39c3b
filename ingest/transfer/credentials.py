"""What the worker's environment says of origins: passwords and trusted certificates."""

import netrc
import os
import ssl
from functools import cache
from pathlib import Path

from ingest.errors import PermanentError
from ingest.urls import Server


def login_for(host: str) -> tuple[str, str] | None:
    """The host's own entry in .netrc. `default` is ignored: it would go to any linked host."""
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    try:
        machines = netrc.netrc(path).hosts
    except FileNotFoundError:
        return None
    except (OSError, UnicodeError, netrc.NetrcParseError):
        # The parser's own message quotes the file, passwords included.
        raise PermanentError(
            f"{path} cannot be read. Each entry must be: machine HOST login NAME password SECRET."
        ) from None
    for machine, (login, _, password) in machines.items():
        if machine.lower() == host and machine != "default":
            return login, password
    return None


def tls_context(scheme: str) -> ssl.SSLContext:
    return _context(scheme, os.environ.get("SSL_CERT_FILE") or None)


@cache
def _context(scheme: str, bundle: str | None) -> ssl.SSLContext:
    """One for each scheme, since HTTP sets a protocol on it that FTP servers refuse."""
    try:
        context = ssl.create_default_context(cafile=bundle)
    except OSError:
        raise PermanentError(
            f"SSL_CERT_FILE ({bundle}) is not a readable file of certificates. Correct or unset it."
        ) from None
    if bundle is None and not context.get_ca_certs():
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def untrusted(server: Server, error: ssl.SSLCertVerificationError) -> PermanentError:
    return PermanentError(
        f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}. "
        "If a private authority signed it, name that authority's certificate in SSL_CERT_FILE."
    )
