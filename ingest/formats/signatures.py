"""Telling text from the files that no format reads, and naming those for what they are."""

import re

from ingest.core.markup import is_html
from ingest.formats.encoding import wide_encoding
from ingest.formats.errors import BINARY, EMPTY, HTML, XML, NoTableError

_NOT_DATA = {
    rb"\s*%PDF-": "a PDF document",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"II\*\x00|MM\x00\*": "a TIFF image",
    rb"BM....\x00{4}": "a BMP image",
    rb"RIFF....(WEBP|WAVE|AVI )|\x00...ftyp|ID3[\x02-\x04]|OggS\x00": "a media file",
    rb"\{\\rtf": "an RTF document",
    rb"MZ.[\x00\x01]|\x7fELF": "a program",
    rb"\x00\x00\x27\x0a": "the geometry of a shapefile",
    rb"\x00\x05\x16\x07": "a macOS resource fork",
}
_OTHER_DATA = {
    rb"Rar!\x1a": "a RAR archive",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": "an Access database",
    rb"ARROW1\x00": "an Arrow file",
    rb"\$FL[23]@": "an SPSS file",
    rb"\x02\x00.{6}[A-Z]": "a dBase II table",
}
_XML = r"\s*<(\?xml|!--|!DOCTYPE|[\w:.-]+(\s+[\w:.-]+\s*=|>[^\t;,|]|/>))"
_JSON = (
    r'\s*\{\s*("([^"\\]|\\.)*("\s*:|("\s*)?\Z)|\}|\Z)'
    r'|\s*\[\s*([{\[\]"]|\Z|(-?\d[\d.eE+-]*|null|true|false)\s*(,|\]\s*\Z))'
)
_PREFACE = r"(\s*((```|//|#)[^\r\n]*|/\*(?s:.*?)\*/))++"


def text_of(head: bytes, encoding: str | None = None) -> str:
    """The start of a text that may be a table. Raises NoTableError for anything else."""
    for kinds in (_NOT_DATA, _OTHER_DATA):
        for pattern, what in kinds.items():
            if re.match(pattern, head, re.DOTALL):
                raise NoTableError(what, may_be_data=kinds is _OTHER_DATA)
    if not head:
        raise NoTableError(EMPTY, may_be_data=True)
    text = head.decode(wide_encoding(head) or encoding or "utf-8", "replace").lstrip("\ufeff")
    if _is_binary(text):
        raise NoTableError(BINARY, may_be_data=True)
    if is_html(text):
        raise NoTableError(HTML)
    if re.match(_XML, text):
        raise NoTableError(XML)
    if (preface := re.match(_PREFACE, text)) and is_json(text[preface.end() :]):
        raise NoTableError("JSON behind a comment or a code fence", may_be_data=True)
    return text


def is_json(text: str) -> bool:
    return bool(re.match(_JSON, text))


def _is_binary(text: str) -> bool:
    controls = len(re.findall(r"[\x01-\x08\x0e-\x19\x1c-\x1e]", text))
    has_nuls = text[:32].count("\0") > 3 or ("\0" in text and not re.search(r"[\r\n]", text))
    return controls > 2 + len(text) / 50 or has_nuls or bool(re.match(r"[\0-\x08]", text))
