"""Recognising an HTML page by its first characters."""

import re

_PAGE = re.compile(
    r"\ufeff?\s*+(?>(?:<\?xml.*?\?>|<!--.*?-->)\s*)*+"
    r"<(?:!doctype\s+html|html|head|body|title|meta|script|table|h[1-3]|div|center|br|p)[\s>/]",
    re.DOTALL | re.IGNORECASE,
)


def is_html(head: bytes | str) -> bool:
    return bool(_PAGE.match(head if isinstance(head, str) else head.decode(errors="replace")))
