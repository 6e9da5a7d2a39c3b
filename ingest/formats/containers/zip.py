"""The ZIP format. Most workbooks are ZIP archives too, and are told apart here."""

import re

from ingest.core.model import Ending
from ingest.formats.base import Contents, Format, ReadContext
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.zip_archive import SIGNATURE, ZipArchive
from ingest.formats.errors import NoTableError
from ingest.formats.workbooks.kinds import packaged_sheets

_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
}


class Zip(Format):
    name = "zip"
    endings = (".zip",)
    signature = SIGNATURE
    is_container = True

    def matches(self, head: bytes) -> bool:
        return bool(re.match(rb"PK(\x03\x04|\x05\x06|\x07\x08|00PK\x03\x04)", head))

    def open(self, file: Blob, context: ReadContext) -> Contents:
        archive = ZipArchive(file, context)
        if (sheets := packaged_sheets(file, archive, context)) is not None:
            return sheets
        members = archive.members()
        for member in members:
            if member.name in _DOCUMENTS:
                raise NoTableError(_DOCUMENTS[member.name])
        return members

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        archive = ZipArchive(file, context)
        for member in archive.members():
            drain(member.chunks())
        return "unknown" if archive.trailer else "whole"
