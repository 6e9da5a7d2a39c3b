"""Listing a folder that may not exist, and reading its entries."""

from urllib.parse import urlsplit

from ingest.core.errors import RefusedError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Entry, RemoteFile
from ingest.core.urls import if_signed, without_signature
from ingest.sources.naming import name_in


def remote_file(entry: Entry) -> RemoteFile:
    return RemoteFile(
        url=without_signature(entry.url),
        signed_url=if_signed(entry.url),
        name=entry.name,
        size=entry.size,
        stamp=entry.stamp,
        modified=entry.modified,
    )


def age_key(file: Entry | RemoteFile) -> float:
    """A sort key that puts the newest first, and files with no time last."""
    return -file.modified.timestamp() if file.modified else 0.0


def named(entries: list[Entry], name: str) -> list[Entry]:
    """The entry of that name or, failing that, those that differ from it in case only."""
    exact = [entry for entry in entries if entry.name == name]
    return exact or [entry for entry in entries if entry.name.lower() == name.lower()]


def list_if_present(client: OriginClient, url: str) -> list[Entry] | None:
    """The folder's entries, or None if its parent shows that there is no such folder.

    FTP answers 550 both for a missing folder and for a passing fault, so a refusal alone
    never means that files are gone.
    """
    try:
        return client.list_folder(url)
    except RefusedError:
        if not urlsplit(url).path.strip("/"):
            raise
        parent, _, name = url.rstrip("/").rpartition("/")
        siblings = list_if_present(client, f"{parent}/")
        found = named([entry for entry in siblings or [] if entry.is_folder], name_in(name))
        if not found:
            return None
        if found[0].url.rstrip("/") == url.rstrip("/"):
            raise
        return client.list_folder(found[0].url)
