"""Listing a folder that may not exist."""

from urllib.parse import urlsplit

from ingest.errors import RefusedError
from ingest.interfaces import OriginClient
from ingest.model import Entry
from ingest.sources.naming import name_in


def named(entries: list[Entry], name: str) -> list[Entry]:
    """The entry of that name or, failing that, those that differ from it in case only."""
    exact = [entry for entry in entries if entry.name == name]
    return exact or [entry for entry in entries if entry.name.lower() == name.lower()]


def list_if_present(browser: OriginClient, url: str) -> list[Entry] | None:
    """The folder's entries, or None if its parent shows that there is no such folder.

    FTP answers 550 both for a missing folder and for a passing fault, so a refusal alone
    never means that files are gone.
    """
    try:
        return browser.list_folder(url)
    except RefusedError:
        if not urlsplit(url).path.strip("/"):
            raise
        parent, _, name = url.rstrip("/").rpartition("/")
        siblings = list_if_present(browser, f"{parent}/")
        found = named([entry for entry in siblings or [] if entry.is_folder], name_in(name))
        if not found:
            return None
        if found[0].url.rstrip("/") == url.rstrip("/"):
            raise
        return browser.list_folder(found[0].url)
