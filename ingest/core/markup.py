"""Recognising an HTML page, and a directory index, by its first characters."""

import re

_PAGE = re.compile(
    r"\ufeff?\s*+(?>(?:<\?xml.*?\?>|<!--.*?-->)\s*)*+"
    r"<(?:!doctype\s+html|html|head|body|title|meta|script|table|h[1-3]|div|center|br|p)[\s>/]",
    re.DOTALL | re.IGNORECASE,
)
# As nginx, Apache, Python, Tomcat, rclone, Caddy and IIS write it.
_INDEX = re.compile(
    rb"<(?:title|h1)[^>]{0,200}>\s{0,200}"
    rb"(?:(?:index of|directory listing (?:for|of)) \[?|[\w.:-]{1,200} - )?/"
    rb"|href=\"\?C=[NMSD][;&]",
    re.IGNORECASE,
)


def is_html(head: bytes | str) -> bool:
    return bool(_PAGE.match(head if isinstance(head, str) else head.decode(errors="replace")))


def is_page(head: bytes, content_type: str) -> bool:
    """The label alone is not enough, since many servers give it to their CSV files."""
    has_tag = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    return is_html(head) or (has_tag and "html" in content_type.lower())


def is_index(page: bytes) -> bool:
    """Whether a web server wrote this page as the list of a folder."""
    return bool(_INDEX.search(page))
