"""What a link from a portal or a page may be. It must never reach the worker's disk."""

import re

from ingest.core.errors import UsageError
from ingest.core.urls import split_url


def without_login(url: str) -> str:
    """So that a link brings no password into the lake."""
    return re.sub(r"(?<=//)[^/?#]*@", "", url, count=1)


def fault_of_link(url: str, name: str) -> str | None:
    """Why the link is not followed, if it is not."""
    if not re.match(r"(?i)(https?|ftps?)://", url):
        return f"The link of {name!r} is neither HTTP nor FTP, so it is not followed."
    try:
        split_url(url)
    except UsageError as error:
        return f"The link of {name!r} is not followed. {error}"
    return None
