"""`links+https://host/page#*.csv`: the files that a page links to."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt
from ingest.core.interfaces import AbsentError, OriginClient
from ingest.core.model import PortalLink, RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import some_of
from ingest.core.urls import (
    if_signed,
    is_named_by_key,
    normalise,
    origin_of,
    split_url,
    without_keys,
    without_signature,
)
from ingest.core.value import replace
from ingest.sources.base import Source
from ingest.sources.files import matches
from ingest.sources.format_preference import (
    edition_of_file,
    keep_published_formats,
    with_one_format,
)
from ingest.sources.link_rules import fault_of_link, without_login
from ingest.sources.matching import RenameCandidate, StoredUnits, find_renames
from ingest.sources.naming import dataset_name, has_data_ending, name_in, stem_of, title_of_path
from ingest.sources.web.page import MAX_LINKS, Page, read_page, why_not_a_table

MAX_PAGES = 1000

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
        title = title_of_path(urlsplit(self._portal.url).path)
        self._dataset = dataset_name(parts.netloc, re.sub(r"\.(s?html?|php|aspx?|jsp)$", "", title))
        self._links: dict[str, str] = {}
        self._renames: dict[StoredUnits, dict[str, str]] = {}

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        doubts = self._read_pages(client)
        wanted = {url: _name_of(url) for url in self._links if self._wants(_name_of(url))}
        if not wanted:
            raise self._no_match()
        counts = Counter(name.casefold() for name in wanted.values())
        units = []
        for url, name in wanted.items():
            folder = name_in(url.partition("?")[0].split("/")[-2])
            title = name if counts[name.casefold()] == 1 else f"{folder}-{name}"
            units.append(replace(self._unit(url, name, title), findings=doubts))
        return iter(with_one_format(units))

    def datasets(self) -> Collection[str]:
        return [self._dataset]

    def covers(self, state: UnitState) -> bool:
        if not state.published:
            is_ours = origin_of(state.unit_id) == origin_of(self._page)
            return is_ours and self._wants(_name_of(state.unit_id))
        file = state.published.files[0]
        is_ours = file.portal is not None and _page_of(file.portal.url) == _page_of(self._page)
        return is_ours and self._wants(file.name)

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """A link continues one that is gone, if they differ only in case, `?v=2` or a token."""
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

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        return keep_published_formats(units, stored, edition_of_file)

    def _wants(self, name: str) -> bool:
        """A bare `*` would take every link of the site's menus."""
        return has_data_ending(name) if self._glob == "*" else matches(name, self._glob)

    def _unit(self, unit_id: str, name: str, title: str) -> Unit:
        link = self._links[unit_id]
        error = fault_of_link(link, name)
        link = self._portal.url if error else link
        url, signed_url = without_signature(link), if_signed(link)
        return Unit(
            id=unit_id,
            source=self._source,
            signed_source=if_signed(self.uri),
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

    def _read_pages(self, client: OriginClient) -> tuple[Finding, ...]:
        """Gather the links of every page of the list. Returns a doubt if some may be unread."""
        reply = client.get_page(self._page)
        if reply is None:
            raise PermanentError(
                f"{self._portal.url} is not an HTML page. If it is the file, leave out links+."
            )
        page, waiting, seen = read_page(reply), list[str](), {self._page, reply.url}
        self._links, goes_elsewhere = {}, False
        while True:
            self._links |= {k: v for k, v in _links_by_id(page).items() if k not in self._links}
            others = page.other_pages()
            goes_elsewhere |= bool(page.next_pages and not others)
            waiting += [url for url in dict.fromkeys(others) if url not in seen]
            seen.update(others)
            if len(seen) > MAX_PAGES or len(self._links) > MAX_LINKS:
                raise PermanentError(
                    f"{self._portal.url} has more than {MAX_PAGES:,} pages or {MAX_LINKS:,} links,"
                    " which is the limit for one source. Narrow the list with its own filters."
                )
            if not waiting:
                break
            page = self._further_page(client, waiting.pop(0))
        cause = f"{self._portal.url} goes on at another address, whose links were not read."
        remedy = "If that page has more of the files, mirror it too."
        return (doubt("listing-incomplete", cause, remedy),) if goes_elsewhere else ()

    def _further_page(self, client: OriginClient, url: str) -> Page:
        """Its absence must not pass for that of the list, nor a maintenance notice for its end."""
        with suppress(AbsentError):
            if reply := client.get_page(url, linked_from=self._page):
                page = read_page(reply)
                start = normalise(self._page.partition("?")[0])
                if any(
                    link in self._links or link.startswith(start) or self._wants(_name_of(link))
                    for link in _links_by_id(page)
                ):
                    return page
        raise TransientError(f"{without_signature(url)} is a page of the list, and shows no link.")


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


def _page_of(url: str) -> str:
    return without_keys(normalise(url))


def _name_of(url: str) -> str:
    """The last part of the path or, as in `download?file=a.csv`, of a parameter."""
    address, _, query = url.partition("?")
    in_path = name_in(_PLONE_SUFFIX.sub("", address).rpartition("/")[2])
    names = [in_path, *(value.rpartition("/")[2] for _, value in parse_qsl(query))]
    return next(filter(has_data_ending, names), in_path)


def _likeness(url: str) -> tuple[str, ...]:
    address, _, query = (url if is_named_by_key(url) else without_keys(url)).partition("?")
    pairs = filter(None, query.split("&"))
    if has_data_ending(address):
        pairs = filter(lambda pair: not _VERSION_PARAMETER.fullmatch(pair), pairs)
    return address.partition("://")[2].casefold(), *pairs
