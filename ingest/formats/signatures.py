"""What a file is, from its first bytes."""

import re
from enum import Enum, auto

from ingest.formats.encoding import wide_encoding
from ingest.formats.errors import HTML, NoTableError
from ingest.formats.readers.dbf import is_dbf

HEAD_BYTES = 4096


class Format(Enum):
    ZIP = auto()
    GZIP = auto()
    PARQUET = auto()
    OLE = auto()
    DBF = auto()
    JSON = auto()
    TEXT = auto()


_READABLE = {
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": Format.ZIP,
    rb"\x1f\x8b": Format.GZIP,
    rb"PAR1[\x00-\x1f]": Format.PARQUET,
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": Format.OLE,
}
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
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"BZh\d1AY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb".{257}ustar[\x00 ]": "a tar archive",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": "an Access database",
    rb"ARROW1\x00": "an Arrow file",
    rb"\$FL[23]@": "an SPSS file",
    rb"\x02\x00.{6}[A-Z]": "a dBase II table",
}
_MARKUP = {
    r"(?i)\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype html|html|head|body|meta|title|table|"
    r"script|div|h1|p|br)\b": HTML,
    r"\s*<(\?xml|!--|!DOCTYPE|[\w:.-]+(\s+[\w:.-]+\s*=|>[^\t;,|]|/>))": "an XML document",
}
_JSON = (
    r'\s*\{\s*("([^"\\]|\\.)*("\s*:|\Z)|\}|\Z)'
    r'|\s*\[\s*([{\[\]"]|\Z|(-?\d[\d.eE+-]*|null|true|false)\s*(,|\]\s*\Z))'
)
_PREFACE = r"(\s*((```|//|#)[^\r\n]*|/\*(?s:.*?)\*/))++"


def identify(head: bytes, encoding: str | None = None) -> Format:
    """Raises NoTableError, saying what the file is, if we cannot read it."""
    for pattern, readable in _READABLE.items():
        if re.match(pattern, head):
            return readable
    if is_dbf(head):
        return Format.DBF
    for kinds in (_NOT_DATA, _OTHER_DATA):
        for pattern, what in kinds.items():
            if re.match(pattern, head, re.DOTALL):
                raise NoTableError(what, may_be_data=kinds is _OTHER_DATA)
    if not head:
        raise NoTableError("empty", may_be_data=True)
    return _identify_text(head.decode(wide_encoding(head) or encoding or "utf-8", "replace"))


def _identify_text(text: str) -> Format:
    text = text.lstrip("\ufeff")
    controls = len(re.findall(r"[\x01-\x08\x0e-\x19\x1c-\x1e]", text))
    if controls > 2 + len(text) / 50 or text[:32].count("\0") > 3 or re.match(r"[\0-\x08]", text):
        raise NoTableError("binary data of an unknown kind", may_be_data=True)
    for markup, what in _MARKUP.items():
        if re.match(markup, text, re.DOTALL):
            raise NoTableError(what)
    if (preface := re.match(_PREFACE, text)) and re.match(_JSON, text[preface.end() :]):
        raise NoTableError("JSON behind a comment or a code fence", may_be_data=True)
    return Format.JSON if re.match(_JSON, text) else Format.TEXT
