"""A text as `str`, for the formats that Python parses."""

import codecs
import struct
from collections.abc import Iterator
from itertools import chain

from ingest.core.findings import Finding
from ingest.formats.blobs import Blob
from ingest.formats.encoding import TextStream


class DecodedText(TextStream):
    """Reads the file once to choose its encoding, as escapes hide the bytes from a later look."""

    def __init__(self, blob: Blob, encoding: str | None) -> None:
        super().__init__(blob, encoding)
        for piece in self._pieces():
            self.decoder.observe(piece)
        self.decoder.revise()

    def _pieces(self) -> Iterator[tuple[bytes, bytes]]:
        """The file as strings for the decoder, never cut within a UTF-8 sequence."""
        rest = b""
        for chunk in chain(self.chunks(), [None]):
            data = rest + (chunk or b"")
            tail = data[-3:]
            unfinished = len(tail) - codecs.utf_8_decode(tail, "ignore", chunk is None)[1]
            whole = len(data) - unfinished
            yield struct.pack("2i", 0, whole), data[:whole]
            rest = data[whole:]

    def findings(self) -> list[Finding]:
        return self.decoder.findings()

    def texts(self) -> Iterator[str]:
        return (self.decoder.recode(piece)[1].decode() for piece in self._pieces())
