"""The text of TabWin's files, and of the labels in them."""

import re
from collections.abc import Iterable

_INDENTATION = " .\t\xa0"
_LEADING_CODE = re.compile(r"([A-Z]{0,2}[0-9][0-9A-Z]*(?:[./-][0-9]+)*)([ .*+]*-\s*|[.*+]?\s+)(.+)")
_CHAPTER_NUMBER = re.compile(r"\A[IVX]+\.\s*(?=[A-Z][a-zà-ú])")
_LONGEST_QUANTITY = 4


def decode(content: bytes) -> str:
    """Nearly all are in Latin-1, whose accents are never valid UTF-8."""
    content = content.partition(b"\x1a")[0]
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Without empty lines and comments."""
    lines = enumerate(re.split(r"\r*\n|\r", text), 1)
    return [(number, line) for number, line in lines if line.strip()[:1] not in ("", ";")]


def plain_label(label: str, codes: Iterable[str]) -> str:
    """`02-Obstétricos` becomes `Obstétricos` if 02 is its code. `10 dias` is left as it is."""
    label = _CHAPTER_NUMBER.sub("", label.lstrip(_INDENTATION).rstrip())
    if not (found := _LEADING_CODE.fullmatch(label)):
        return label
    lead, separator, rest = re.sub(r"[./-]", "", found[1]), found[2], found[3]
    if lead.isdigit() and len(lead) <= _LONGEST_QUANTITY and rest[0].islower():
        return label
    is_heading = separator.startswith(".")  # `1. Administração Pública` has the codes 1000-1999.
    is_code = any(code == lead or (is_heading and code.startswith(lead)) for code in codes)
    return rest if is_code else label
