"""The links of an HTML page, and whether all of the page came."""

import re
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import Reply
from ingest.core.markup import is_index
from ingest.core.text import readable
from ingest.core.urls import without_signature
from ingest.sources.naming import NOT_TABLES

MAX_LINKS = 200_000
MAX_PAGE_BYTES = 64 * 2**20

_TEXT_KEPT = 300
_PLAIN_NAME = re.compile(r"[\w%-][\w%.-]*/?")
# Browsers keep `?id=1&section=2` as it is. The parser would read `&sect` as a character.
_BARE_AMPERSAND = re.compile(r"&(?![#\w]{1,32};)")
# IIS lists some of its own files, such as web.config, and refuses them.
_PAGE_ENDINGS = (
    *("php", "asp", "aspx", "jsp", "shtml", "xhtml", "css", "js"),
    *("config", "asax", "ascx", "ashx", "asmx", "master", "sitemap", "resx", "cs", "vb"),
)
_SAYS_NEXT = re.compile(
    r"(?i)\W*(p[aá]gina )?(next|pr[oó]xim[ao]s?|seguinte|siguiente)"
    r"( page| p[aá]gina| ?\d+ ?ite[mn]s)?\W*|[>\u203a»]{1,2}"
)
# These may as well lead to the details of one item.
_SAYS_MORE = re.compile(
    r"(?i)\d+|\W*(avan[cç]ar|older( posts)?|(carregar|ver|mostrar) mais|(load|show) more"
    r"|mais antig[oa]s)\W*"
)
_NEXT_CLASS = re.compile(r"(?i)(?<![a-z])(next|proxim[ao])(?![a-z])")
# ASP.NET turns the pages of a grid by a form, which no address leads to.
_POSTED_PAGE = re.compile(r"javascript:__doPostBack\(.*Page\$")
_NAMES_A_PAGE = re.compile(
    r"(?i)(\b|_)(p|pg|pag|paged?|pagina|start|offset)(:int|%3Aint)?[=/_-]?\d"
)
_PAGE_NUMBER = re.compile(
    r"(?i)\b(page|pagina|pag|pg|p|index)(?![a-z])|(?<!\d)\d{1,3}(?!\d)|\.\w+$"
)


@dataclass(slots=True)
class Link:
    """`url` is absolute and has no fragment. `after` is the text up to the next link."""

    url: str
    text: str = ""
    after: str = ""
    label: str = ""
    is_styled_next: bool = False


class Page(NamedTuple):
    """`next_pages` are the links that its markup marks as leading to the next page."""

    url: str
    links: list[Link]
    is_index: bool
    next_pages: list[str]

    def other_pages(self) -> list[str]:
        """Those of the same list, whose addresses differ only in a query or a number.

        Blogs call their next article "next" too.
        """
        offered = [*self.next_pages, *(link.url for link in self.links if _turns_page(link))]
        return [url for url in offered if url != self.url and _list_of(url) == _list_of(self.url)]


def _turns_page(link: Link) -> bool:
    is_more = (link.is_styled_next or _SAYS_MORE.fullmatch(link.text)) and _NAMES_A_PAGE.search(
        link.url
    )
    return bool(is_more or _SAYS_NEXT.fullmatch(link.text) or _SAYS_NEXT.fullmatch(link.label))


def _list_of(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.netloc, re.sub(r"[\W_]", "", _PAGE_NUMBER.sub("", parts.path))


def read_page(reply: Reply) -> Page:
    shown = without_signature(reply.url)
    if len(reply.body) > MAX_PAGE_BYTES:
        raise PermanentError(f"{shown} is longer than the {MAX_PAGE_BYTES:,} bytes of a page.")
    parser = _LinkParser(reply.url)
    try:
        parser.feed(_BARE_AMPERSAND.sub("&amp;", readable(reply.body)))
    except AssertionError:  # How the parser refuses some malformed declarations.
        raise PermanentError(f"{shown} is not valid HTML. Name its files one by one.") from None
    page = Page(reply.url, parser.links, is_index(reply.body), parser.next_pages)
    # A proxy can end a cut reply in good form, so the page itself must show its end.
    if page.is_index:
        is_whole = parser.links_at_end == len(page.links)
    else:
        is_whole = parser.links_at_end is not None or "content-length" in reply.headers
    if not (is_whole or parser.is_closed_list):
        raise TransientError(f"{shown}: the page was cut short, so it may not name every file.")
    return page


def why_not_a_table(name: str, glob: str) -> str | None:
    """Judged by its ending, so that it is not fetched each night. A glob may ask for it."""
    _, dot, ending = name.lower().rpartition(".")
    kind = "a web page's file" if ending in _PAGE_ENDINGS else NOT_TABLES.get(ending)
    if not (dot and kind) or glob.lower().endswith(f".{ending}"):
        return None
    return f"Not a table: {ending.upper()} is {kind}."


class _LinkParser(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.next_pages: list[str] = []
        # How many links there were at the last </body> or </html>.
        self.links_at_end: int | None = None
        # Whether it is a bare list with no <html> around it, and that list was closed.
        self.is_closed_list = False
        self._url = url
        self._set_base(url)
        self._is_document = self._is_in_link = self._is_in_next = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_document |= tag in ("html", "body")
        self.is_closed_list = False
        if tag not in ("a", "area", "base", "link", "button", "li", "img"):
            return
        values = dict(reversed(attrs))
        is_next = bool(_NEXT_CLASS.search(values.get("class") or ""))
        if tag == "li":
            self._is_in_next = is_next
        elif tag == "img" and self._is_in_link and not self.links[-1].label:
            self.links[-1].label = (values.get("alt") or "")[:_TEXT_KEPT]
        href = values.get("data-url" if tag == "button" else "href")
        if not (href := (href or "").strip()):
            return
        if _POSTED_PAGE.search(href):
            self.next_pages.append(href)
        with suppress(ValueError):  # A browser could not follow it either.
            url = self._resolved(href)
            if "next" in (values.get("rel") or "").lower().split() and url != self._url:
                self.next_pages.append(url)
            if tag == "base":
                self._set_base(url)
            elif tag != "link":
                label = values.get("aria-label") or values.get("title") or ""
                is_next |= self._is_in_next
                self.links.append(Link(url, label=label[:_TEXT_KEPT], is_styled_next=is_next))
                self._is_in_link = tag != "area"
        if len(self.links) > MAX_LINKS:
            raise PermanentError(
                f"{without_signature(self._url)} has more than the {MAX_LINKS:,} links that a page"
                " may have. Name its files one by one, or with a template."
            )

    def _set_base(self, url: str) -> None:
        self._base, self._folder = url, urljoin(url, "name").removesuffix("name")

    def _resolved(self, href: str) -> str:
        if _PLAIN_NAME.fullmatch(href):  # An index has thousands of these, and urljoin is slow.
            return self._folder + href
        return urljoin(self._base, href.replace("\\", "/")).partition("#")[0]

    def handle_endtag(self, tag: str) -> None:
        self._is_in_link &= tag not in ("a", "button")
        self._is_in_next &= tag != "li"
        self.is_closed_list = tag in ("pre", "table", "ul") and not self._is_document
        if tag in ("html", "body"):
            self.links_at_end = len(self.links)

    def handle_data(self, data: str) -> None:
        if self.links:
            link, text = self.links[-1], " ".join(data.split())
            if self._is_in_link:
                link.text = (link.text + text)[-_TEXT_KEPT:]
            elif text:
                link.after = f"{link.after} {text}".lstrip()[:_TEXT_KEPT]
