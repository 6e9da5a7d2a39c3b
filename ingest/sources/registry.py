"""From a spelling to its source, and the rules that the pipeline asks the sources for."""

import re
from collections.abc import Callable

from ingest.errors import UsageError
from ingest.interfaces import OriginClient
from ingest.model import Published, RemoteFile, Unit
from ingest.settings import Settings
from ingest.sources import files
from ingest.sources.base import NothingListedError, Source, suggest
from ingest.sources.datasus import republish_rules as datasus_review
from ingest.sources.datasus import source as datasus
from ingest.sources.portals import ckan, dadosgov, saude
from ingest.sources.portals.format_preference import keep_published_formats
from ingest.sources.url import UrlSource
from ingest.value import replace

__all__ = [
    "NothingListedError",
    "Source",
    "keep_published_formats",
    "parse_source",
    "relist",
    "review",
    "secret_headers",
]

_PARSERS: dict[str, Callable[[str], Source]] = {
    "https://": UrlSource,
    "http://": UrlSource,
    "ftp://": files.parse_ftp,
    "ftps://": files.parse_ftp,
    "file://": lambda url: files.parse_path(files.local_path(url)),
    "ckan+https://": ckan.parse,
    "ckan+http://": ckan.parse,
    "datasus:": datasus.parse,
    "saude:": saude.parse,
    "dadosgov:": dadosgov.parse,
}
_SCHEME = re.compile(r"([A-Za-z][\w+-]+:)")


def is_path(spelling: str) -> bool:
    return not _SCHEME.match(spelling)


def parse_source(spelling: str) -> Source:
    """Check a spelling without touching the network."""
    if not spelling.strip() or re.search(r"[\x00-\x1f]|%00", spelling):
        raise UsageError("A source is empty or holds a control character.")
    if is_path(spelling):
        return files.parse_path(spelling)
    scheme, _, rest = spelling.strip().partition(":")
    spelling = f"{scheme.lower()}:{rest}"
    for start, parse in _PARSERS.items():
        if spelling.startswith(start):
            return parse(spelling)
    # Only the scheme is shown: the rest may hold a password.
    raise UsageError(
        f"Unknown kind of source '{scheme}:'.{suggest(f'{scheme}:', _PARSERS)} A source starts with"
        f" {', '.join(_PARSERS)} or is a path; write ./ before a path with a colon."
    )


def relist(unit: Unit, browser: OriginClient, settings: Settings, restricted: bool) -> Unit | None:
    """The unit as its origin shows it now, in the same dataset; None if it is gone."""
    try:
        for listed in parse_source(unit.source).units(browser, settings, restricted):
            if listed.id == unit.id:
                return replace(listed, dataset=unit.dataset)
    except NothingListedError:
        pass
    return None


def review(unit: Unit, published: Published | None) -> Unit:
    """Apply the rules that compare the origin's offer with what is published."""
    if published and unit.id.startswith("datasus:") and not unit.skip:
        return datasus_review.review(unit, published)
    return unit


def secret_headers(file: RemoteFile, settings: Settings, restricted: bool) -> dict[str, str]:
    """The portal's token for a file that the portal itself serves; nothing for any other."""
    link = file.portal
    if link and link.takes_token and ckan.is_on_portal(file.url, link.url):
        return ckan.token_for(link.url, settings, restricted)
    return {}
