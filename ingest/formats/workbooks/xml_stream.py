"""Reading a workbook's XML of any size, without building its tree."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError


class Element(NamedTuple):
    """An opening tag, without its prefix."""

    tag: str
    attributes: dict[str, str]
    depth: int


def events(chunks: Iterable[str] | Iterable[bytes], what: str) -> Iterator[Element | str | int]:
    """Each opening tag, each piece of text, and the depth of each element as it closes."""
    found: list[Element | str | int] = []
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        found.append(Element(tag.rpartition(":")[2], attributes, depth))

    def end(_: str) -> None:
        nonlocal depth
        found.append(depth)
        depth -= 1

    def refuse_entity(*_: object) -> NoReturn:
        raise ValueError("it declares entities")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = found.append, refuse_entity
    for chunk in chain(chunks, [None]):
        try:
            parser.Parse(chunk or "", chunk is None)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise DamagedError(f"{what} is not valid XML ({error})") from None
        yield from found
        found.clear()


def part_events(part: Blob) -> Iterator[Element | str | int]:
    return events(part.chunks(), f"its part {part.name!r}")
