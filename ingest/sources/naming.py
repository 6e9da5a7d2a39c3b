"""Addresses in normal form, and the default names of datasets and units."""

import os
import re
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from ingest.errors import UsageError
from ingest.text import readable, safe_name

_HOST_BYTES = 70
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_ENDINGS = re.compile(
    r"(\.(csv|tsv|txt|dbc|dbf|json|jsonl|ndjson|xlsx?|xml|parquet|zip|gz))+$", re.IGNORECASE
)


def split_url(url: str) -> SplitResult:
    """Split a URL, with its host in lower case and a default port left out."""
    if re.match(r"[^/]*//[^/?#]*@", url):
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
        raise UsageError(f"{url} names no valid host. Write scheme://host/path.")
    netloc = f"[{host}]" if ":" in host else host
    if port not in (None, _DEFAULT_PORTS.get(parts.scheme)):
        netloc += f":{port}"
    return parts._replace(netloc=netloc)


def root_of(url: str) -> str:
    """Scheme, host and port."""
    parts = split_url(url)
    return f"{parts.scheme}://{parts.netloc}"


def name_in(segment: str) -> str:
    """One level of a URL's path as a listing shows it."""
    return readable(unquote_to_bytes(os.fsencode(segment)))


def stem_of(name: str) -> str:
    return safe_name(_ENDINGS.sub("", name))


def has_data_ending(name: str) -> bool:
    return bool(_ENDINGS.search(name))


def dataset_name(origin: str, title: str) -> str:
    """Always two levels, so that no default dataset lies inside another."""
    # Without dots, since a folder called x.parquet would match a glob for Parquet files.
    folders = origin.encode()[-_HOST_BYTES:].decode(errors="ignore"), title.replace(".", "_")
    return "/".join(safe_name(re.sub(r"^[\W_]+", "", folder), "files") for folder in folders)


def dataset_of_folder(url: str) -> str:
    """The host and the folder's path; on disk, `local` and the folder's name."""
    parts = urlsplit(url)
    folders = [name_in(folder) for folder in parts.path.split("/") if folder]
    if parts.scheme == "file":
        return dataset_name("local", "".join(folders[-1:]))
    return dataset_name(parts.netloc, "-".join(folders))
