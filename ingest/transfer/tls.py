"""Which certificates and ciphers are accepted, and what to say when a handshake fails."""

import os
import ssl
from functools import cache
from pathlib import Path

import certifi

from ingest.core.errors import PermanentError
from ingest.core.settings import Settings
from ingest.core.urls import Server

# OpenSSL's codes for a chain that lacks the issuer of one of its certificates.
_ISSUER_MISSING = (2, 20, 21)
_ISSUER_UNTRUSTED = (18, 19)
_OUTDATED = {
    "DH_KEY_TOO_SMALL",
    "NO_CIPHERS_AVAILABLE",
    "SSLV3_ALERT_HANDSHAKE_FAILURE",
    "TLSV1_ALERT_INSUFFICIENT_SECURITY",
    "TLSV1_ALERT_PROTOCOL_VERSION",
    "UNSAFE_LEGACY_RENEGOTIATION_DISABLED",
    "UNSUPPORTED_PROTOCOL",
    "WRONG_SIGNATURE_TYPE",
}
# For TLS 1.2: forward secrecy, and no SHA-1. Builds of Python differ in what they would accept.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:!aNULL:!aDSS:!SHA1:!AESCCM:@SECLEVEL=2"
_LEGACY_CIPHERS = "ALL:!aNULL:!eNULL:@SECLEVEL=0"
# `ssl` names this option only from Python 3.12.
_OP_LEGACY_SERVER_CONNECT = 0x4


def tls_context(server: Server, settings: Settings) -> ssl.SSLContext:
    is_legacy = not {server.host, str(server)}.isdisjoint(settings.legacy_tls_hosts)
    bundle = os.environ.get("SSL_CERT_FILE") or None
    return _context(server.scheme, bundle, settings.extra_ca_file, is_legacy)


def handshake_error(server: Server, error: BaseException) -> PermanentError | None:
    """The error to report, if `error` is a failure of TLS that no retry would mend."""
    if isinstance(error, ssl.SSLCertVerificationError):
        text = f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}."
        if error.verify_code in _ISSUER_MISSING:
            text += " The server omits its intermediate certificate, or has a private authority."
        if error.verify_code in _ISSUER_MISSING + _ISSUER_UNTRUSTED:
            text += (
                " Save the issuer's certificate, and name the file in INGEST_EXTRA_CA_FILE. It is"
                " trusted besides the system's authorities, or those in SSL_CERT_FILE."
            )
        return PermanentError(text)
    if isinstance(error, ssl.SSLError) and error.reason in _OUTDATED:
        return PermanentError(
            f"the TLS handshake with {server} failed ({error.reason}). The server probably offers "
            f"only old ciphers or an old TLS version. To allow those, add {server.host} to "
            "INGEST_LEGACY_TLS_HOSTS."
        )
    return None


@cache
def _context(
    scheme: str, bundle: str | None, extra: Path | None, is_legacy: bool
) -> ssl.SSLContext:
    """One for each scheme, since HTTP sets a protocol on it that FTP servers refuse."""
    try:
        context = ssl.create_default_context(cafile=bundle)
    except OSError:
        raise _unreadable("SSL_CERT_FILE", bundle) from None
    if bundle is None and not context.get_ca_certs():
        context.load_verify_locations(certifi.where())
    if extra:
        _add_certificates(context, extra.expanduser())
    if scheme == "ftps":
        # Many servers end data with no TLS alert. OpenSSL 3 would then spoil the session that the
        # next transfer must reuse. A cut shows in the file's size.
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    # Lets a chain end at a trusted intermediate. It is the default from Python 3.13.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if is_legacy:
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.options |= _OP_LEGACY_SERVER_CONNECT
        context.set_ciphers(_LEGACY_CIPHERS)
    else:
        # Debian's Python sets no minimum, and then fails later, with an error that has no name.
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(_CIPHERS)
    return context


def _add_certificates(context: ssl.SSLContext, path: Path) -> None:
    """Authorities publish their intermediates as DER, and people keep them as PEM."""
    try:
        content = path.read_bytes()
        if b"-----BEGIN" in content:
            context.load_verify_locations(cafile=path)
        else:
            context.load_verify_locations(cadata=content)
    except (OSError, ValueError):
        raise _unreadable("INGEST_EXTRA_CA_FILE", path) from None


def _unreadable(variable: str, path: object) -> PermanentError:
    return PermanentError(
        f"{variable} ({path}) is not a readable file of certificates. Correct or unset it."
    )
