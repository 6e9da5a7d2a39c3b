"""Choosing a file's encoding from all its text, and decoding with no byte lost.

chardet and charset-normalizer mistake cp850 for cp1252, or the reverse, far more often on
Portuguese names, even when they are given only these candidates.
"""

import codecs
import struct
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, compress, pairwise, product
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.text import plural
from ingest.formats import _core
from ingest.formats.batches import Cells
from ingest.formats.blobs import Blob, take
from ingest.formats.errors import UnreadableError
from ingest.formats.options import codec_name

_OTHER, _LOWER, _UPPER, _DIGIT, _HIGH = _NEIGHBOURS = range(5)
_TALLY = struct.Struct(f"{3 + len(_NEIGHBOURS) ** 2 * 128}q")
_TOTALS = struct.Struct("3q")
_WESTERN = ("cp1252", "cp850", "cp437", "cp860", "cp863", "cp865")
_PORTUGUESE = "áàâãçéêíóôõú"
# Python has no codec for this Polish variant of cp437.
_MAZOVIA = str.maketrans("åìÅÉæÆòÿ£₧áíúñÑªº", "ąćĄĘęłĆŚŁśŹŻÓńŃźż")
# Below this share of the non-ASCII characters, valid UTF-8 is taken to be an accident.
_MIN_UTF8_SHARE = 0.1
# Mac Roman's letters are Windows's punctuation and other letters of DOS, and it is far rarer.
_MAC_WEIGHT = 0.65


class Charset(NamedTuple):
    """Bytes from 0x80 are UTF-8 where `utf8` is set and they are valid; else they are in `page`."""

    utf8: bool
    page: str | None

    def __str__(self) -> str:
        return "+".join(filter(None, ["utf-8" * self.utf8, self.page])) or "ascii"


@cache
def _high_characters(page: str) -> str:
    """Bytes that a code page leaves undefined keep their number, as Windows does it."""
    if page == "mazovia":
        return _high_characters("cp437").translate(_MAZOVIA)
    return "".join(bytes([byte]).decode(page, "ignore") or chr(byte) for byte in range(128, 256))


@cache
def _code_page(page: str) -> bytes:
    return b"".join(struct.pack("4p", character.encode()) for character in _high_characters(page))


def _likelihood(character: str, before: int, after: int) -> float:
    """How usual a character is between such neighbours.

    One that touches no ASCII letter counts for little: scrambled identifiers are full of them.
    """
    near = {before, after}
    in_word = bool(near & {_LOWER, _UPPER})
    if character in "ºª°":
        return 3 if before in (_DIGIT, _UPPER, _LOWER) and after != _LOWER else 0
    if character in "\u201c\u201d\u2018\u2019\u2013\u2014\u2026\u20ac\xb4\xa0":
        inside = {before, after} <= {_LOWER, _UPPER} and character not in "\u2019\xb4"
        return 0 if _HIGH in near else 1 if inside else 2
    if not in_word:
        return -1 if "\u2500" <= character <= "\u25ff" else 0
    if not character.isalpha() or not unicodedata.name(character).startswith("LATIN"):
        return -2
    if (character.isupper() and before == _LOWER) or (character.islower() and after == _UPPER):
        return 0.5 if character.lower() in _PORTUGUESE else -1
    return 3 if character.lower() in _PORTUGUESE else 1


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by the byte-order mark or by a NUL in every other byte."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:512:2], head[1:512:2]
    for name, low, high in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 20:
            return name
    return None


def transcode(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise _invalid(encoding) from None


def _invalid(encoding: str) -> UnreadableError:
    return UnreadableError(
        f"the text is not valid {encoding}. If the file is whole, name its encoding with "
        "--encoding, or leave that option out to have it detected."
    )


class Decoder:
    """Decodes by the first evidence it gets, and goes on collecting it for `revise`."""

    def __init__(
        self, encoding: str | None, hint: str | None = None, is_text: bool = False
    ) -> None:
        self._forced = codec_name(encoding) if encoding else None
        self._hint = hint
        self._is_text = is_text
        self._counts = bytearray(_TALLY.size)
        self._in_use: Charset | None = None
        self._settled = False

    @property
    def encoding(self) -> str:
        return self._forced or str(self._in_use or "ascii")

    def observe(self, strings: tuple[bytes, bytes]) -> None:
        if not (self._settled or self._forced or strings[1].isascii()):
            _core.tally(strings, self._counts)

    def decode(self, columns: Sequence[Cells]) -> list[Cells]:
        for cells in columns:
            self.observe(cells.strings)
        return [
            cells
            if cells.strings[1].isascii()
            else cells._replace(strings=self.recode(cells.strings))
            for cells in columns
        ]

    def decode_with_names(
        self, names: Sequence[bytes], columns: Sequence[Cells]
    ) -> tuple[list[str], list[Cells]]:
        header, *decoded = self.decode([Cells.of(names), *columns])
        texts = [*header.distinct(), ""]
        return [texts[index] for index in header.indices], decoded

    def recode(self, strings: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
        if strings[1].isascii():
            return strings
        if self._forced:
            return _recode_as(strings, self._forced)
        self._in_use = charset = self._in_use or self._likeliest()
        # Even in UTF-8 a later byte may be invalid: `revise` will notice.
        return _core.recode(strings, _code_page(charset.page or "cp1252"), charset.utf8)

    def revise(self) -> bool:
        if self._settled or self._forced:
            return False
        used, self._in_use, self._settled = self._in_use, self._likeliest(), True
        return used not in (None, self._in_use)

    def findings(self) -> list[Finding]:
        utf8, others, _ = _TOTALS.unpack_from(self._counts)
        if not others:
            return []
        charset, remedy = self._likeliest(), "To choose, use --encoding."
        if charset.utf8:
            mixed = f"UTF-8, with {plural(others, 'byte')} in {charset.page}"
            return [note("mixed-encodings", f"The text mixes encodings: {mixed}.", remedy)]
        found = []
        if utf8:
            cause = f"Read as {charset}, though {plural(utf8, 'character')} would fit UTF-8."
            found.append(note("encoding-found", cause, remedy))
        if charset.page in _WESTERN and _score(self._counts, charset.page) <= 0:
            if self._is_text and _is_other_alphabet(self._counts):
                cause = f"Its words make no sense in {charset}, and may be of another alphabet."
                return [doubt("encoding", cause, "Name its encoding with --encoding.")]
            cause = f"Read as {charset}. Its bytes outside ASCII are in no words."
            found.append(note("encoding-found", cause, remedy))
        return found

    def _likeliest(self) -> Charset:
        utf8, others, latin = _TOTALS.unpack_from(self._counts)
        if not others:
            return Charset(utf8 > 0, None)
        # The first of equals wins. Letters of other languages score less, so their hint gets help.
        pages: dict[str, float] = {"cp1252": 1, "cp850": 1}
        if self._hint:
            pages = {self._hint: 1 if self._hint in _WESTERN else 4, **pages}
        if self._is_text and any(one < 0 for _, one in _likelihoods(self._counts, "cp1252")):
            pages["mac-roman"] = _MAC_WEIGHT
        page = max(pages, key=lambda page: _score(self._counts, page) * pages[page])
        return Charset(utf8 > others or latin > _MIN_UTF8_SHARE * (latin + others), page)


def _seen(tally: bytearray, page: str) -> Iterator[tuple[int, tuple[int, int, str]]]:
    """How often each character came between each two kinds of neighbours."""
    counts = _TALLY.unpack(tally)[3:]
    places = product(_NEIGHBOURS, _NEIGHBOURS, _high_characters(page))
    return zip(filter(None, counts), compress(places, counts), strict=True)


def _likelihoods(tally: bytearray, page: str) -> Iterator[tuple[int, float]]:
    for count, (before, after, character) in _seen(tally, page):
        yield count, _likelihood(character, before, after)


def _score(tally: bytearray, page: str) -> float:
    return sum(count * likelihood for count, likelihood in _likelihoods(tally, page))


def _is_other_alphabet(tally: bytearray) -> bool:
    """Whether whole words are outside ASCII. DATASUS's scrambled identifiers stay below 0xA0."""
    return any(
        before == after == _HIGH and character.isalpha() and "\xc0" <= character <= "\xff"
        for _, (before, after, character) in _seen(tally, "cp1252")
    )


@cache
def is_single_byte(encoding: str) -> bool:
    """Whether each byte is one character, and the first 128 are ASCII."""
    plain = bytes(range(128))
    decoder = codecs.getincrementaldecoder(encoding)
    try:
        return (
            encoding != "ascii"
            and not encoding.startswith("utf")
            and plain.decode(encoding) == plain.decode()
            and all(decoder("replace").decode(bytes([byte])) for byte in range(256))
        )
    except UnicodeError:
        return False


def _recode_as(strings: tuple[bytes, bytes], encoding: str) -> tuple[bytes, bytes]:
    if is_single_byte(encoding):
        return _core.recode(strings, _code_page(encoding), False)
    if encoding == "utf-8":
        counts = bytearray(_TALLY.size)
        _core.tally(strings, counts)
        if _TOTALS.unpack_from(counts)[1]:
            raise _invalid(encoding)
        return strings
    offsets, text = memoryview(strings[0]).cast("i"), strings[1]
    try:
        values = [text[start:end].decode(encoding).encode() for start, end in pairwise(offsets)]
    except UnicodeError:
        raise _invalid(encoding) from None
    return struct.pack(f"{len(offsets)}i", 0, *accumulate(map(len, values))), b"".join(values)


class TextStream:
    """A text file as bytes in which ASCII means what it says, and the decoder for the rest."""

    def __init__(self, blob: Blob, encoding: str | None) -> None:
        self._blob = blob
        named = codec_name(encoding) if encoding else None
        wide = wide_encoding(blob.head(512))
        if named == "utf-16" and wide:
            named = wide  # a file with no mark still shows its byte order
        source = named or wide
        direct = source is None or source == "utf-8" or is_single_byte(source)
        self._transcoded = None if direct else source
        self._known = source if direct else "utf-8"
        self.decoder = Decoder(self._known, is_text=True)

    def may_be_utf8(self, sample: bytes) -> bool:
        """Whether `chunks` gives UTF-8, as far as this part of them can tell."""
        if self._known:
            return self._known == "utf-8"
        probe = Decoder(None)
        probe.decode([Cells.of([sample])])
        return probe.encoding.startswith("utf-8")

    @property
    def encoding(self) -> str:
        return self._transcoded or self.decoder.encoding

    def chunks(self) -> Iterator[bytes]:
        chunks = self._blob.chunks()
        if self._transcoded:
            chunks = transcode(chunks, self._transcoded)
        first = take(chunks, 64)
        while first.startswith(codecs.BOM_UTF8):
            first = first.removeprefix(codecs.BOM_UTF8)
        yield first
        yield from chunks
