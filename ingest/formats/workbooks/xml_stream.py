"""Reading a workbook's XML part of any size, without building its tree."""

from collections.abc import Iterator
from xml.parsers import expat

from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError


def elements(part: Blob) -> Iterator[tuple[str, dict[str, str]]]:
    """Each opening tag with its attributes. The tag's name comes without its prefix."""
    found: list[tuple[str, dict[str, str]]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, values: found.append((tag.rpartition(":")[2], values))
    for chunk in part.chunks():
        try:
            parser.Parse(chunk)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise DamagedError(f"its part {part.name!r} is not valid XML ({error})") from None
        yield from found
        found.clear()
