"""`links+https://host/page#*.csv`: the files that a page links to."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from urllib.parse import parse_qsl

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import doubt
from ingest.core.interfaces import AbsentError, OriginClient
from ingest.core.model import PortalLink, RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import some_of
from ingest.core.urls import normalise, origin_of, split_url, without_signature
from ingest.sources.base import Source
from ingest.sources.files import matches
from ingest.sources.link_rules import fault_of_link, without_login
from ingest.sources.matching import RenameCandidate, StoredUnits, find_renames
from ingest.sources.naming import dataset_name, has_data_ending, name_in, stem_of
from ingest.sources.web.page import Page, read_page, why_not_a_table

# Plone, which runs gov.br, links to a file by these. `/view` is a page about it.
_PLONE_SUFFIX = re.compile(r"/(view|@@download(/[^/]+){0,2}|at_download/file)$")
# These change with each release of a file, to defeat caches.
_VERSION_PARAMETER = re.compile(r"(?i)(v|ver|t|ts|_|cb|timestamp|nocache|sfvrsn)=.*|\d{8,}")


class LinksSource(Source):
    def __init__(self, uri: str) -> None:
        address, _, glob = uri.removeprefix("links+").partition("#")
        parts = split_url(address)
        self._page = parts._replace(path=parts.path or "/").geturl()
        self._glob = name_in(glob) or "*"
        super().__init__(f"links+{self._page}#{glob or '*'}")
        self._portal = PortalLink(url=without_signature(self._page))
        self._source = f"links+{self._portal.url}#{glob or '*'}"
        title = "-".join(name_in(folder) for folder in parts.path.split("/") if folder)
        self._dataset = dataset_name(parts.netloc, re.sub(r"\.(s?html?|php|aspx?|jsp)$", "", title))
        self._links: dict[str, str] = {}
        self._renames: dict[StoredUnits, dict[str, str]] = {}

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        reply = client.get_page(self._page)
        if reply is None:
            raise PermanentError(
                f"{self._portal.url} is not an HTML page. If it is the file, leave out links+."
            )
        page = read_page(reply)
        self._links = _links_by_id(page)
        wanted = {url: _name_of(url) for url in self._links if self._wants(_name_of(url))}
        if not wanted:
            raise self._no_match()
        self._warn(page, wanted)
        counts = Counter(name.casefold() for name in wanted.values())
        for url, name in wanted.items():
            folder = name_in(url.partition("?")[0].split("/")[-2])
            yield self._unit(
                url, name, name if counts[name.casefold()] == 1 else f"{folder}-{name}"
            )

    def datasets(self) -> Collection[str]:
        return [self._dataset]

    def covers(self, state: UnitState) -> bool:
        if not state.published:
            is_ours = origin_of(state.unit_id) == origin_of(self._page)
            return is_ours and self._wants(_name_of(state.unit_id))
        file = state.published.files[0]
        is_ours = bool(file.portal and normalise(file.portal.url) == normalise(self._page))
        return is_ours and self._wants(file.name)

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """A link continues one that is gone, if they differ only in case or in `?v=2`."""
        if stored not in self._renames:
            candidates = [
                RenameCandidate(state, url, normalise(file.url), _likeness(url))
                for url, state in stored.published.items()
                if state.published and self.covers(state)
                for file in state.published.files[:1]
            ]
            offered = {url: _likeness(url) for url in self._links}
            self._renames[stored] = find_renames(offered, candidates)
        return self._renames[stored].get(unit.id) or stored.find(unit.id)

    def _wants(self, name: str) -> bool:
        """A bare `*` would take every link of the site's menus."""
        return has_data_ending(name) if self._glob == "*" else matches(name, self._glob)

    def _unit(self, unit_id: str, name: str, title: str) -> Unit:
        link = self._links[unit_id]
        error = fault_of_link(link, name)
        link = self._portal.url if error else link
        url = without_signature(link)
        signed_url = None if url == link else link
        return Unit(
            id=unit_id,
            source=self._source,
            dataset=self._dataset,
            name=stem_of(title),
            files=(RemoteFile(url=url, signed_url=signed_url, name=name, portal=self._portal),),
            skip=why_not_a_table(name, self._glob),
            error=error,
        )

    def _no_match(self) -> Exception:
        """Never a NothingListedError: a page that has lost its links has not lost its files."""
        if names := [name for name in map(_name_of, self._links) if has_data_ending(name)]:
            return AbsentError(f"{self._source}: no link matches. The page has {some_of(names)}.")
        return TransientError(
            f"{self._source}: no link matches. The page may be under maintenance, want a login,"
            " or make its links with JavaScript, which Ingest does not run."
        )

    def _warn(self, page: Page, wanted: dict[str, str]) -> None:
        if page.has_next_page:
            self.findings.append(doubt("listing-incomplete", f"{self._page} has a next page."))
        tables = Counter((url.rpartition("/")[0], stem_of(name)) for url, name in wanted.items())
        if self._glob == "*" and (twins := [stem for (_, stem), n in tables.items() if n > 1]):
            cause = f"{self._portal.url} has {some_of(twins)} in several formats."
            self.findings.append(doubt("doubled", cause, "Choose one with a glob."))


def _links_by_id(page: Page) -> dict[str, str]:
    links: dict[str, str] = {}
    for link in page.links:
        if "://" in link.url:
            address, mark, query = link.url.partition("?")
            if has_data_ending(address.removesuffix("/view")):
                address = address.removesuffix("/view")
            url = address + mark + query
            links.setdefault(normalise(without_login(url)), url)
    return links


def _name_of(url: str) -> str:
    """The last part of the path or, as in `download?file=a.csv`, of a parameter."""
    address, _, query = url.partition("?")
    in_path = name_in(_PLONE_SUFFIX.sub("", address).rpartition("/")[2])
    names = [in_path, *(value.rpartition("/")[2] for _, value in parse_qsl(query))]
    return next(filter(has_data_ending, names), in_path)


def _likeness(url: str) -> tuple[str, ...]:
    address, _, query = url.partition("?")
    pairs = filter(None, query.split("&"))
    if has_data_ending(address):
        pairs = filter(lambda pair: not _VERSION_PARAMETER.fullmatch(pair), pairs)
    return address.partition("://")[2].casefold(), *pairs
