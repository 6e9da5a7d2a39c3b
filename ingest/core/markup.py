"""Recognising an HTML page, a directory index and an exported table by its first characters."""

import re

_PAGE = re.compile(
    r"\ufeff?\s*+(?>(?:<\?xml.*?\?>|<!--.*?-->)\s*)*+"
    r"<(?:!doctype\s+html|html|head|body|title|meta|script|table|h[1-3]|div|center|br|p|style)[\s>/]",
    re.DOTALL | re.IGNORECASE,
)
_EXCEL = re.compile(r"(?i)urn:schemas-microsoft-com:office:excel|content=.?Excel\.Sheet")
_TABLE = re.compile(r"(?i)<table[\s>]")
_WEB_SITE = re.compile(r"(?i)<(a|form|input|nav|iframe)[\s>]")
# As nginx, Apache, Python, Tomcat, rclone, Caddy and IIS write it.
_INDEX = re.compile(
    rb"<(?:title|h1)[^>]{0,200}>\s{0,200}"
    rb"(?:(?:index of|directory listing (?:for|of)) \[?|[\w.:-]{1,200} - )?/"
    rb"|href=\"\?C=[NMSD][;&]",
    re.IGNORECASE,
)


def is_html(head: bytes | str) -> bool:
    return bool(_PAGE.match(head if isinstance(head, str) else head.decode(errors="replace")))


def is_export(head: bytes) -> bool:
    """Whether this HTML may be a spreadsheet: it says so, or has a table before any link."""
    text = head.decode(errors="replace")
    before, *table = _TABLE.split(text, maxsplit=1)
    starts_with_table = table and not _WEB_SITE.search(before) and not is_index(head)
    return is_html(text) and bool(starts_with_table or _EXCEL.search(text))


def is_page(head: bytes, content_type: str) -> bool:
    """The label alone is not enough, since many servers give it to their CSV files."""
    has_tag = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    return is_html(head) or (has_tag and "html" in content_type.lower())


def is_index(page: bytes) -> bool:
    """Whether a web server wrote this page as the list of a folder."""
    return bool(_INDEX.search(page))
