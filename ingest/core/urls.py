"""Taking URLs apart, comparing them, and keeping their secrets out of what is stored."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, unquote_plus, unquote_to_bytes, urlsplit

from ingest.core.errors import PermanentError, UsageError
from ingest.core.text import printable

# Where Nextcloud serves a public share over WebDAV. The share's token comes next.
SHARES = "/public.php/dav/files/"

_PORTS = {"http": 80, "https": 443, "ftp": 21, "ftps": 21, "sftp": 22}
# In these, as in a path on disk, `?` and `#` are part of a file's name.
_PATH_ONLY = ("ftp", "ftps", "sftp", "s3", "file", "webdav+http", "webdav+https")
# Nearly every URL of an index is like this, and needs no more work.
_NORMAL = re.compile(r"(https?|ftp)://[a-z0-9.-]+(:[1-5]\d{3,4})?(/[\w-][\w.-]*+)++/?", re.ASCII)

# Parameters that grant access to a file, and never say which file it is.
_SIGNATURE = re.compile(
    r"(x-(amz|goog|oss)-)?signature=.*|sig=.{3,}"  # sig=SP abbreviates a state.
    r"|(access_token|auth_token|api[_-]?key|hmac|hdnts|__token__|temp_url_sig|tempauth)=.*"
)
_CREDENTIAL = re.compile(
    r"([^=]*(password|passwd|senha|secret|segredo|credentials?)|pass|pwd|rlkey|authorization"
    r"|[^=]*(api|app|access|auth|private|secret|subscription|consumer|license)[_.-]?(key|token)"
    r"|(user|bearer|session|refresh|id|security)[_-]?token|chave[_-]?api[^=]*|appid|pw|pswd"
    r"|contrase(n|ñ)a|bearer|access[_-]?key[_-]?id|(user|registration|resource|ws)[_-]?key"
    r"|(php|j|asp)sess(ion)?id)=.*",
    re.DOTALL,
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
# Secrets that may also say which file it is. Each leaves a fingerprint, so two files stay two.
_KEY = re.compile(
    r"([^=]*token\]?|token[^=]*|auth|jwt|key|chave|clave|(chave|codigo)[_-]?(de[_-]?)?acesso)=.+"
    r"|(session([_-]?id)?|sid|ticket|app_id)=[^~].{15,}|code=.{40,}",  # Shorter ones are ids.
    re.DOTALL,
)
_FILE = re.compile(r"(?i).*\.([ct]sv|txt|db[cf]|json|jsonl|parquet|xlsx?|ods|zip|gz|7z)")
# A parameter may hold an address, as a proxy's does.
_MOST_NESTED = 3
_FINGERPRINT = re.compile(r"([^=]*=)?~[0-9a-f]{12}")
# A longer key needs no slow hash. A shorter one, or a small number, is mostly an id, of which a
# page may have thousands, and no hash would hide it.
_GUESSABLE = re.compile(r"(?!\d{1,9}$).{6,23}")

# In a path, a secret is known by its own form, or by the name before it.
_WEB_ADDRESS = re.compile(r"((?:\w+\+)?https?://[^/?#]*)([^?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_SESSION = re.compile(r";jsessionid=[\w.!:-]+", re.IGNORECASE)
_JWT_OR_BOT = re.compile(r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+|bot\d+:[\w-]{30,}")
_BEFORE_CREDENTIAL = re.compile(r"(api|app|access|auth|private|secret)[_-]?(key|token)")
_BEFORE_KEY = ("key", "token", "secret", "password", "chave", "senha", "segredo")
_WEBHOOK = re.compile(r"[/.](web)?hooks?[/.]")
_SHARE_TOKEN = re.compile(r"[A-Za-z0-9]{12,}")
_VALUE = re.compile(r"[\w.:=+~-]+", re.ASCII)
_WORD_OR_DATE = re.compile(r"[A-Z]?[a-z]{1,14}([_-][a-z]{1,14})*|[\d._-]{1,10}|.{1,5}")

_FORMAT = re.compile(r"(?i)(format|formato|fmt|type|tipo|ext|dl|download|export|raw)(=.*)?")
_PASSWORD = re.compile(r"(?<=://)[^/?#@:\s]*:[^/?#\s]*@")
_NAMES_A_FILE = re.compile(
    r"\.(?!php|aspx?|ashx|jsp|jsf|cgi|do$|action|x?html?)[a-z7]\w{1,6}$", re.I
)
_URL_IN_TEXT = re.compile(
    r"\b([a-z][\w+]{1,15}://|demas:)([^\s?]{1,2000}\?)?[^\s'\"<>]*[^\s'\"<>.,:;)`]",
    re.IGNORECASE,
)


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
    is_default = port in (None, _PORTS.get(parts.scheme.removeprefix("webdav+")))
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
    url = url.removeprefix("api+").removeprefix("webdav+")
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


@lru_cache(maxsize=16384)  # A plan asks about each file six times.
def normalise(url: str) -> str:
    """One form for all the ways to write a file's URL. It is for comparing, not for fetching.

    It is the `canonical` form, with no secret. Text that is no valid URL only loses its secrets.
    """
    return canonical(without_signature(url))


def canonical(url: str) -> str:
    """With no fragment or default port, one way of escaping, and its parameters in order."""
    if _NORMAL.fullmatch(url):
        return url
    scheme = scheme_of(url)
    try:
        if scheme in _PATH_ONLY:
            root = "file://" if scheme == "file" else root_of("/".join(url.split("/")[:3]))
            return root + quote(path_of(url))
        parts = split_url(url)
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


@lru_cache(maxsize=16384)
def without_signature(url: str) -> str:
    """The URL as it may be stored and shown: the same, less what grants access."""
    url = _without_path_secrets(_PASSWORD.sub("", url, count=1))
    return _with_pairs(url, [shown for _, shown in _judged_pairs(url) if shown is not None])


def if_signed(url: str) -> str | None:
    """The URL itself, unless `without_signature` would leave it as it is."""
    return None if without_signature(url) == url else url


def without_signatures(text: str) -> str:
    """A message or a log line, with `without_signature` applied to each URL in it."""
    return _URL_IN_TEXT.sub(lambda found: without_signature(found[0]), _PASSWORD.sub("", text))


def path_secrets_in(url: str) -> dict[str, str]:
    """What `without_signature` takes out of its path, by the fingerprint that it leaves."""
    found = _WEB_ADDRESS.fullmatch(url)
    judged = _judged_segments(found[1], _SESSION.sub("", found[2])) if found else ()
    return {
        shown.rpartition("=")[2]: unquote(segment.removeprefix(shown.partition("~")[0]))
        for segment, shown in judged
        if shown != segment
    }


def secrets_in(url: str) -> list[str]:
    """The values that `without_signature` takes out of its query."""
    hidden = (pair for pair, shown in _judged_pairs(url) if pair != shown)
    return [value for pair in hidden if (value := unquote_plus(pair.partition("=")[2]))]


def without_keys(url: str) -> str:
    """With no secret, nor a fingerprint in its query: the same after a token is renewed."""
    url = _without_path_secrets(url)
    kept = [pair for pair, shown in _judged_pairs(url) if pair == shown]
    return _with_pairs(url, [pair for pair in kept if not _FINGERPRINT.fullmatch(pair)])


def is_named_by_key(url: str) -> bool:
    """Whether a key may be all that says which file it is, as in `download?token=…`."""
    address, _, query = without_keys(url).partition("?")
    others = [pair for pair in query.split("&") if pair and not _FORMAT.fullmatch(pair)]
    return (
        without_keys(url) != without_signature(url)
        and not others
        and not _NAMES_A_FILE.search(address)
    )


def _pairs(url: str) -> list[str]:
    address, _, query = url.partition("?")
    is_url = re.match(r"[A-Za-z][\w+-]+:", address) and scheme_of(url) not in _PATH_ONLY
    return query.partition("#")[0].split("&") if query and is_url else []


def _judged_pairs(url: str) -> list[tuple[str, str | None]]:
    """Each parameter, with what may be shown of it."""
    if not (pairs := _pairs(url)):
        return []
    address, plain = url.partition("?")[0], [unquote(pair).lower() for pair in pairs]
    signatures = [_SIGNATURE]
    if _NAMES_A_FILE.search(address):
        signatures += [_TOKEN, _HASH] if any(map(_EXPIRY.fullmatch, plain)) else [_TOKEN]
    secret = [*signatures, _CREDENTIAL, _SIGNATURE_TERMS, _EXPIRY]
    if any(pattern.fullmatch(pair) for pattern in signatures for pair in plain):
        secret.append(_BESIDE_SIGNATURE)
    if {"sig", "sv"} <= {pair.partition("=")[0] for pair in plain}:
        secret += [_AZURE_TERMS, re.compile("sig=.*")]

    def shown(pair: str, text: str) -> str | None:
        if any(pattern.fullmatch(text) for pattern in secret):
            return None
        name, _, value = pair.partition("=")
        is_address = _WEB_ADDRESS.match(inner := unquote(value))
        if is_address and 0 < inner.count("?") <= _MOST_NESTED and if_signed(inner):
            return f"{name}={quote(without_signature(inner), safe='')}"
        if not _KEY.fullmatch(text) or _FINGERPRINT.fullmatch(pair) or _FILE.fullmatch(text):
            return pair
        return f"{name}={_fingerprint(value.replace('+', ' '))}"

    return [(pair, shown(pair, text)) for pair, text in zip(pairs, plain, strict=True)]


def _without_path_secrets(url: str) -> str:
    if not (found := _WEB_ADDRESS.fullmatch(url)):
        return url
    root, path, rest = found.groups()
    return root + "/".join(s for _, s in _judged_segments(root, _SESSION.sub("", path))) + rest


def _judged_segments(root: str, path: str) -> Iterator[tuple[str, str]]:
    """Each level of the path, with what may be shown of it."""
    before = root
    for segment in path.split("/"):
        label, equals, value = segment.partition("=")
        if _is_secret(unquote(segment), before):
            yield segment, _fingerprint(segment)
        elif equals and _is_secret(unquote(value), f"/{label.lower()}/"):
            yield segment, f"{label}={_fingerprint(value)}"
        else:
            yield segment, segment
        before = f"{before[-200:]}{segment.lower()}/"


def _is_secret(value: str, before: str) -> bool:
    """`before` is the address up to it, in lower case."""
    if not _VALUE.fullmatch(value) or _FINGERPRINT.fullmatch(value) or _FILE.fullmatch(value):
        return False
    label = before[:-1].rpartition("/")[2]
    if _BEFORE_CREDENTIAL.fullmatch(label) or before.endswith(SHARES):
        return True
    if _WORD_OR_DATE.fullmatch(value):
        return False
    return bool(
        label in _BEFORE_KEY
        or _JWT_OR_BOT.fullmatch(value)
        or (label == "s" and _SHARE_TOKEN.fullmatch(value))
        or (len(value) >= 16 and _WEBHOOK.search(before))
    )


@lru_cache(maxsize=16384)
def _fingerprint(key: str) -> str:
    """Each guess at a short key costs 4 MiB and about 10 ms."""
    raw = unquote_to_bytes(key.encode(errors="surrogateescape"))
    cost = 4096 if _GUESSABLE.fullmatch(raw.decode("latin-1")) else 2
    return f"~{hashlib.scrypt(raw, salt=b'ingest', n=cost, r=8, p=1, dklen=6).hex()}"


def _with_pairs(url: str, pairs: list[str]) -> str:
    address, _, rest = url.partition("?")
    if pairs == _pairs(url):
        return url
    return address + "?" * bool(pairs) + "&".join(pairs) + "".join(rest.partition("#")[1:])


def _escaped(text: str, safe: str) -> str:
    return quote(unquote_to_bytes(text.encode(errors="surrogateescape")), safe=safe)
