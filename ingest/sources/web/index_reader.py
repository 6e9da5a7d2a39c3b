"""Reading the pages of a directory index as folders, without leaving it or going round a loop."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, note
from ingest.core.interfaces import AbsentError, OriginClient, Reply
from ingest.core.model import Entry, PortalLink, RemoteFile
from ingest.core.text import plural
from ingest.core.urls import canonical, without_signature, without_signatures
from ingest.sources.files import matches
from ingest.sources.naming import has_data_ending, name_in
from ingest.sources.web.index_rows import is_settled, read_row
from ingest.sources.web.page import MAX_LINKS, Link, Page, read_page

MAX_FOLDERS = 10_000
# Up to this many files, it costs little to ask the server about each, which is exact.
FEW_FILES = 100
_HIDDEN_BY_IIS = re.compile(r"(?i)/(bin|App_\w+)/$")


class _Child(NamedTuple):
    """A link to something directly in the page's folder. `segment` is its name in a URL."""

    segment: str
    is_folder: bool
    link: Link


class IndexReader:
    """Entries have URLs under `base`, even if it redirects, so that a move keeps their ids."""

    def __init__(
        self, client: OriginClient, base: str, top: Reply, glob: str, findings: list[Finding]
    ) -> None:
        self._client = client
        self._base = base
        self._glob = glob
        self._findings = findings
        page = read_page(top)
        self._real_base = _folder_of(page)
        self._portal = PortalLink(url=without_signature(self._real_base))
        self._is_generated = page.is_index
        self._contents: dict[str, frozenset[str]] = {}
        self._links: dict[str, str] = {}
        self.top = self._entries(base, page, _children(page), top)

    def list_folder(self, url: str) -> list[Entry]:
        if len(self._contents) >= MAX_FOLDERS or len(self._links) > MAX_LINKS:
            raise PermanentError(
                f"{self._base} has more than {MAX_FOLDERS:,} folders or {MAX_LINKS:,} files, which"
                " is the limit for one source. Mirror its folders as separate sources."
            )
        try:
            reply = self._get(url)
        except AbsentError as error:  # The source is there, so this must not pass for its absence.
            if _HIDDEN_BY_IIS.search(url):
                return self._leave(url, "the server keeps it for itself")
            raise PermanentError(f"{error} Or name the other folders with a glob.") from None
        page = read_page(reply)
        if _folder_of(page) != self._real(url):
            if not page.is_index:
                raise _no_index(url)
            return self._leave(url, f"it leads to {_folder_of(page)}")
        children = _children(page)
        if ancestor := self._ancestor_repeated(url, _names(children)):
            return self._leave(url, f"it is a link back to {ancestor}")
        return self._entries(url, page, children, reply)

    def file_of(self, entry: Entry) -> RemoteFile:
        url, link = without_signature(entry.url), self._links.get(entry.url, entry.url)
        return RemoteFile(
            url=url,
            signed_url=None if link == url else link,
            name=entry.name,
            modified=entry.modified,
            portal=self._portal,
            index_row=entry.stamp if len(self._links) > FEW_FILES else None,
        )

    def _real(self, url: str) -> str:
        return self._real_base + url.removeprefix(self._base)

    def _get(self, url: str) -> Reply:
        reply = self._client.get_page(self._real(url), linked_from=self._real_base)
        if reply is None:
            raise _no_index(url)
        return reply

    def _leave(self, url: str, reason: str) -> list[Entry]:
        self._note(f"The folder {url} was left out, since {reason}.")
        return []

    def _note(self, cause: str, remedy: str = "") -> None:
        self._findings.append(note("left-out", *map(without_signatures, (cause, remedy))))

    def _ancestor_repeated(self, url: str, contents: frozenset[str]) -> str | None:
        """Two folders may hold the same names, so the way between them is tried once more."""
        ancestor = url
        while ancestor != self._base:
            ancestor = ancestor[:-1].rpartition("/")[0] + "/"
            if self._contents.get(ancestor) == contents:
                with suppress(PermanentError):
                    further = read_page(self._get(url + url.removeprefix(ancestor)))
                    if _names(_children(further)) == contents:
                        return ancestor
        return None

    def _entries(self, url: str, page: Page, children: list[_Child], reply: Reply) -> list[Entry]:
        self._contents[url] = _names(children)
        if not page.is_index:
            children = self._written_by_hand(url, page, children)
        if page.next_pages or (not page.is_index and page.other_pages()):
            raise PermanentError(
                f"{url} is only one page of a longer index. Write links+ before it."
            )
        entries = []
        for segment, is_folder, link in children:
            row = read_row(link.after) if page.is_index else None
            is_trusted = row and is_settled(row.time, reply.headers.get("date", ""))
            name = name_in(segment)
            if not is_folder:
                has_query = "?" in link.url
                self._links[url + segment] = link.url if has_query else self._real(url + segment)
            entries.append(
                Entry(
                    url=url + segment,
                    name=name,
                    is_folder=is_folder,
                    size=None,
                    stamp=row.text if row and is_trusted else None,
                    modified=row.time if row else None,
                    is_link=link.text == f"{name}@",  # As Python's server marks one.
                )
            )
        return entries

    def _written_by_hand(self, url: str, page: Page, children: list[_Child]) -> list[_Child]:
        """Such a page also links to other pages, and a maintenance notice looks just like it."""
        kept = [each for each in children if each.is_folder or self._is_data(each.segment)]
        has_files = any(not each.is_folder for each in kept)
        has_parent = url != self._base and any(
            link.url == urljoin(page.url, "..") for link in page.links
        )
        if not (has_files or (not self._is_generated and (kept or has_parent))):
            raise _no_index(url)
        linked = {_address(link).rpartition("/")[2] for link in page.links} - _names(children)
        if others := sum(map(self._is_data, linked)):
            cause = f"{url} also links to {plural(others, 'file')} in other folders."
            remedy = f"To take all that it links to, use links+{url}."
            self._note(cause, remedy)
        return kept

    def _is_data(self, segment: str) -> bool:
        name = name_in(segment)
        return has_data_ending(name) if self._glob == "*" else matches(name, self._glob)


def _no_index(url: str) -> TransientError:
    return TransientError(
        f"{url} gave a page that lists no file of that folder. It may be under maintenance, or"
        " want a login. For a page that links to files elsewhere, write links+ before its address."
    )


def _address(link: Link) -> str:
    return canonical(link.url.partition("?")[0])


def _folder_of(page: Page) -> str:
    return canonical(urljoin(page.url.partition("?")[0], "."))


def _children(page: Page) -> list[_Child]:
    """Links that sort the page, or lead up or away, are left out."""
    folder = _folder_of(page)
    children: dict[str, _Child] = {}
    # Of two links to one file, the better has no query and is the one beside the time.
    for link in sorted(page.links, key=lambda link: ("?" in link.url, not link.after)):
        address = _address(link)
        segment = address.removeprefix(folder).removesuffix("/")
        name = name_in(segment)
        is_name = name not in ("", ".", "..") and "/" not in name and "\\" not in name
        if address.startswith(folder) and is_name:
            children.setdefault(segment, _Child(segment, address.endswith("/"), link))
    return list(children.values())


def _names(children: list[_Child]) -> frozenset[str]:
    return frozenset(child.segment for child in children)
