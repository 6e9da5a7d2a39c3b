"""Taking URLs apart, comparing them, and keeping their signatures out of what is stored."""

import re
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

from ingest.core.errors import PermanentError, UsageError
from ingest.core.text import printable

_PORTS = {"http": 80, "https": 443, "ftp": 21, "ftps": 21, "sftp": 22}
# In these, as in a path on disk, `?` and `#` are part of a file's name.
_PATH_ONLY = ("ftp", "ftps", "sftp", "s3", "file")

# Parameters that grant access to a file, and never say which file it is.
_SIGNATURE = re.compile(
    r"(x-(amz|goog|oss)-)?signature=.*|sig=.{3,}"  # sig=SP abbreviates a state.
    r"|(access_token|auth_token|api[_-]?key|hmac|hdnts|__token__|temp_url_sig|tempauth)=.*"
)
_EXPIRY = re.compile(r"(expires|expiry|exp)=\d{9,}")
# nginx's secure links. With no expiry beside it, such a hash may name a version of the file.
_HASH = re.compile(r"(md5|hash)=.*")
_SIGNATURE_TERMS = re.compile(
    r"(x-(amz|goog|oss)-[\w-]+|(aws|oss)accesskeyid|googleaccessid|key-pair-id|temp_url_\w+)=.*"
)
# These have other meanings too, so they count only beside a signature.
_BESIDE_SIGNATURE = re.compile(
    r"(expires|expiry|policy|keyname|security-token)=.*|(sv|st|se)=\d{4}-\d\d-\d\d.*|se=\d{9,}"
    r"|sp=r[acwdl]*|sr=[bc]"
)
_AZURE_TERMS = re.compile(r"(s[vsretpi]|srt|spr|sip|sdd|ses|scid|s[kau]oid|sktid|sk[tesv])=.*")
# In `download?token=…` the token may be all that names the file. In `cases.csv?token=…` it is not.
_TOKEN = re.compile(r"(token|auth|jwt)=.*")
_NAMES_A_FILE = re.compile(
    r"\.(?!php|aspx?|ashx|jsp|jsf|cgi|do$|action|x?html?)[a-z7]\w{1,6}$", re.I
)
_URL_IN_TEXT = re.compile(r"\b[a-z][\w+]{1,15}://[^\s?]{1,2000}\?[^\s'\"<>]*[^\s'\"<>.,:;)]", re.I)


class Server(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{bracketed(self.host)}:{self.port}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def scheme_of(url: str) -> str:
    return url.partition(":")[0].lower()


def split_url(url: str) -> SplitResult:
    """Split a URL that a user gave, with its host in lower case and a default port left out."""
    # On an SFTP server, each user may see other files, so the name is part of the address.
    user = found[1] if (found := re.match(r"(?i)sftp://([\w.%-]+@)[^/@]*(/|$)", url)) else ""
    if not user and re.match(r"[^/]*//[^/?#]*@", url):
        raise UsageError(
            "A URL with a user name or password is refused, since URLs go into messages and"
            " manifests. Put the login in the worker's ~/.netrc."
        )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        # The URL is left out: a password with a slash in it reads as a bad port.
        raise UsageError(
            "A URL has an invalid host or port. Write scheme://host:port/path."
        ) from None
    if not host or re.search(r"\s", host):
        raise UsageError(f"{without_signature(url)} names no valid host. Write scheme://host/path.")
    is_default = port in (None, _PORTS.get(parts.scheme))
    return parts._replace(netloc=user + bracketed(host) + ("" if is_default else f":{port}"))


def root_of(url: str) -> str:
    """Scheme, host and port."""
    parts = split_url(url)
    return f"{parts.scheme}://{parts.netloc}"


def server_of(url: str) -> Server:
    """Where to connect for an HTTP, FTP or SFTP URL."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if re.fullmatch(r"[\w.:-]+", host) and parts.scheme in _PORTS:
            return Server(parts.scheme, host, parts.port or _PORTS[parts.scheme])
    except ValueError:
        pass
    raise bad_url(url)


def origin_of(url: str) -> str:
    """The key of connection limits and back-off. Never raises: a bad URL fails when fetched."""
    url = url.removeprefix("api+")
    if scheme_of(url) == "file":
        return "local"
    try:
        return str(server_of(url)) if scheme_of(url) in _PORTS else root_of(url)
    except (PermanentError, UsageError):
        return "invalid"


def path_of(url: str) -> bytes:
    """The path of a URL with no query, in the origin's own bytes. `?` and `#` are part of it."""
    return b"/" + unquote_to_bytes(url.partition("://")[2].partition("/")[2])


def bad_url(url: str) -> PermanentError:
    # A query may hold a signature, and what precedes an @ a password.
    shown = printable(url.partition("?")[0].rpartition("@")[2][:200])
    return PermanentError(f"'{shown}' is not a valid http, https, ftp or ftps address.")


def normalise(url: str) -> str:
    """One form for all the ways to write a file's URL. It is for comparing, not for fetching.

    It has no signature, fragment or default port, one way of escaping, and its parameters in
    order. The case of the path is kept. Text that is no valid URL is returned as it is.
    """
    scheme = scheme_of(url)
    try:
        if scheme in _PATH_ONLY:
            root = "file://" if scheme == "file" else root_of("/".join(url.split("/")[:3]))
            return root + quote(path_of(url))
        parts = split_url(without_signature(url))
    except UsageError:
        return url
    segments: list[str] = []
    for segment in parts.path.split("/")[1:]:
        if segment == "..":
            del segments[-1:]
        elif segment != ".":
            segments.append(_escaped(segment, safe="!$&'()*+,;=:@"))
    pairs = [
        [_escaped(text.replace("+", " "), safe="!$'()*,;:@/?") for text in pair.split("=", 1)]
        for pair in parts.query.split("&")
        if pair
    ]
    query = "&".join("=".join(pair) for pair in sorted(pairs, key=lambda pair: pair[0]))
    return parts._replace(path="/" + "/".join(segments), query=query, fragment="").geturl()


def without_signature(url: str) -> str:
    """The URL as it may be stored and shown: the same, less the parameters that grant access."""
    address, _, query = url.partition("?")
    if not query or "://" not in address or scheme_of(url) in _PATH_ONLY:
        return url
    pairs = query.partition("#")[0].split("&")
    plain = [unquote(pair).lower() for pair in pairs]
    signatures = [_SIGNATURE]
    if _NAMES_A_FILE.search(address):
        signatures += [_TOKEN, _HASH] if any(map(_EXPIRY.fullmatch, plain)) else [_TOKEN]
    secret = [*signatures, _SIGNATURE_TERMS, _EXPIRY]
    if any(pattern.fullmatch(pair) for pattern in signatures for pair in plain):
        secret.append(_BESIDE_SIGNATURE)
    if {"sig", "sv"} <= {pair.partition("=")[0] for pair in plain}:
        secret += [_AZURE_TERMS, re.compile("sig=.*")]
    kept = [
        pair
        for pair, text in zip(pairs, plain, strict=True)
        if not any(pattern.fullmatch(text) for pattern in secret)
    ]
    if kept == pairs:
        return url
    return f"{address}?{'&'.join(kept)}" if kept else address


def without_signatures(text: str) -> str:
    """A message or a log line, with `without_signature` applied to each URL in it."""
    return _URL_IN_TEXT.sub(lambda found: without_signature(found[0]), text)


def _escaped(text: str, safe: str) -> str:
    return quote(unquote_to_bytes(text.encode(errors="surrogateescape")), safe=safe)
