"""The two kinds of text that web systems export under the name of a workbook."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile

from ingest.core.markup import is_export
from ingest.core.model import Ending
from ingest.formats.base import Format, ReadContext, Sheet
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob
from ingest.formats.decoded_text import DecodedText
from ingest.formats.encoding import wide_encoding
from ingest.formats.errors import HTML, NoTableError
from ingest.formats.names import is_web_page
from ingest.formats.workbooks.grid import Grid
from ingest.formats.workbooks.html import read_html
from ingest.formats.workbooks.kinds import sheets_of
from ingest.formats.workbooks.xml_2003 import Xml2003

_WORKBOOK = re.compile(
    r"(?s)\ufeff?\s*+(?>(?:<\?.*?\?>|<!--.*?-->)\s*)*+"
    r"<(\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet"
)


def _start_of(head: bytes) -> str:
    return head.decode(wide_encoding(head) or "utf-8", "replace")


class Html(Format):
    name = "html"

    def matches(self, head: bytes) -> bool:
        return is_export(_start_of(head).encode())

    def open(self, file: Blob, context: ReadContext) -> Reader:
        from ingest.formats.workbooks.sheet_reader import SheetReader

        is_meant = (context.options.format or "").lower() == self.name
        if is_web_page(file.name) and not is_meant:
            raise NoTableError(HTML)
        text = DecodedText(file, context.options.encoding)
        sheet = read_html(text.texts(), Grid(context.temporary_file()), is_meant)
        sheet = sheet._replace(findings=text.findings())
        reader = SheetReader(file.name, sheet, context.options)
        reader.obeys |= {"encoding"}
        return reader

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        return "whole" if file.tail(64).rstrip().lower().endswith(b"</html>") else "unknown"


class Xml(Format):
    name = "xml2003"
    has_sheets = True

    def matches(self, head: bytes) -> bool:
        return bool(_WORKBOOK.match(_start_of(head)))

    def open(self, file: Blob, context: ReadContext) -> list[Sheet]:
        text = DecodedText(file, context.options.encoding)
        book = Xml2003(_from_first_tag(text.texts()), lambda: Grid(context.temporary_file()))
        sheets = {
            name: sheet._replace(findings=[*sheet.findings, *text.findings()])
            for name, sheet in book.sheets.items()
        }
        hidden = {name: name in book.hidden for name in sheets}
        return sheets_of(file, hidden, sheets.__getitem__, context)

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        return "whole" if re.search(rb"</(\w+:)?Workbook>\s*\Z", file.tail(64)) else "unknown"


def _from_first_tag(texts: Iterator[str]) -> Iterator[str]:
    """PHP often prints blank lines before the declaration, where XML allows none."""
    rest = dropwhile(lambda text: not text.strip(), texts)
    return chain([next(rest, "").lstrip()], rest)
