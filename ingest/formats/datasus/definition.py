"""TabWin's definition files (DEF), which bind the columns of a data file to code tables."""

import re
from typing import NamedTuple

from ingest.formats.datasus.text import decode, numbered_lines

_BINDING_KINDS = "LCSXTDQ"
# Menus get their headings from bindings of a column that no file has.
_HEADING = re.compile(r",\s*(TITULO|COMENTARIO)\s*,", re.IGNORECASE)
# The second form is for lines that lack a comma.
_BINDINGS = (
    re.compile(r"(.*?),\s*(\w+)\s*,\s*([\w-]+)\s*,\s*([^,;]+?\.(?:cnv|dbf))\b", re.IGNORECASE),
    re.compile(r"(.*?)[,\s]+(\w+)[,\s]+([\w-]+)[,\s]+([^,;\s]+\.(?:cnv|dbf))\b", re.IGNORECASE),
)
_QUANTITY = re.compile(r"(.*?),\s*(\w+)")


class Binding(NamedTuple):
    """`argument` is where a CNV's code starts in the column, or the field of a DBF's label.

    A column that TabWin sums has neither that nor a `path`.
    """

    line: int
    title: str
    column: str
    argument: str = ""
    path: str = ""


class Definition(NamedTuple):
    """`pattern` matches the names of the data files that it is for, such as RD*.DBC."""

    pattern: str | None
    bindings: list[Binding]
    bad_lines: list[int]


def read_definition(content: bytes) -> Definition:
    pattern, bindings, bad_lines = None, [], []
    for number, line in numbered_lines(decode(content)):
        kind, rest = line[0].upper(), " ".join(line[1:].split())
        if kind == "A":
            pattern = pattern or re.split(r"[\\/]", rest.partition(";")[0])[-1].strip()
        elif kind == "I" and (found := _QUANTITY.match(rest)):
            bindings.append(Binding(number, found[1].strip(), found[2].upper()))
        elif kind in _BINDING_KINDS and not _HEADING.search(rest):
            if found := _BINDINGS[0].match(rest) or _BINDINGS[1].match(rest):
                title, column, argument, path = found.groups()
                path = path.replace("\\", "/")
                bindings.append(Binding(number, title.strip(" *"), column.upper(), argument, path))
            else:
                bad_lines.append(number)
    return Definition(pattern, bindings, bad_lines)
