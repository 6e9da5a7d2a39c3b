"""Which arrays of a JSON document are its tables."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from ingest.core.findings import Finding, doubt, note
from ingest.core.text import plural, printable, some_of
from ingest.formats.base import ReadContext, Sheet
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob
from ingest.formats.decoded_text import DecodedText
from ingest.formats.errors import EMPTY, LONE_OBJECT, NoTableError
from ingest.formats.json.envelope import (
    Member,
    is_pair,
    listed_names,
    main_array,
    members,
    sign_of_more,
)
from ingest.formats.json.reader import JsonReader, Wrapped, wrapped_records
from ingest.formats.json.stream import JsonStream
from ingest.formats.limits import check_width
from ingest.formats.names import words

# Arrays under these keys say something about the records, and are none.
_ABOUT = re.compile(
    "links?|fields|columns|colunas|campos|meta(data|dados)?|schema|header|notes|notas|sources"
    "|fontes|errors|erros|warnings|avisos|messages|mensagens|filters|filtros|facets|aggregations"
)
_MAX_TABLES = 50


def open_json(file: Blob, context: ReadContext) -> Reader | list[Sheet]:
    options, text = context.options, DecodedText(file, context.options.encoding)
    stream = JsonStream(text.texts())
    if stream.peek() != "{" and not is_pair(JsonStream(text.texts())):
        return JsonReader(file.name, text, options)
    by_position: dict[int, Member] = {}
    for member in members(stream):
        by_position[member.position] = member
        check_width(len(by_position))
    if stream.peek():  # a record on each line
        return JsonReader(file.name, text, options)
    found = list(by_position.values())
    if not (main := main_array(found)):
        # Beside other members, a lone object is metadata.
        if context.among_others or not found:
            raise NoTableError(LONE_OBJECT)
        one_row = note("one-row", "The file is one JSON object, which became one row.")
        return JsonReader(file.name, text, options, findings=[one_row])
    if not main.size:  # It is null.
        raise NoTableError(EMPTY)

    tables = _tables(main, found)
    taken = {array.position for table in tables for array in table}
    others = [member for member in found if member.position not in taken]

    def reader(arrays: list[Member], _: bool = False) -> Reader:
        wrapped = Wrapped(_labels(arrays), listed_names(arrays[0], others))
        findings = [*_left_out(arrays, others, main, may_quote=not options.drop_columns)]
        if main in arrays or len(tables) == 1:
            findings += _one_page(arrays, others, text, is_meant=bool(options.format))
        return JsonReader(file.name, text, options, wrapped, findings)

    if len(tables) == 1:
        return reader(tables[0])
    return [Sheet(_place(table[0]), partial(reader, table)) for table in tables]


def _tables(main: Member, found: Sequence[Member]) -> list[list[Member]]:
    """The arrays of each table: those whose records have the same keys."""
    arrays = [member for member in found if _has_objects(member) and not _is_about(member)]
    if main.has_usual_key:
        arrays = [array for array in arrays if array.path[-1] == main.path[-1]]
    tables: list[list[Member]] = []
    for array in arrays:
        if table := next((one for one in tables if _are_alike(one[0], array)), None):
            table.append(array)
        elif len(tables) < _MAX_TABLES:
            tables.append([array])
    return tables if main in arrays or (tables and _is_about(main)) else [[main]]


def _has_objects(member: Member) -> bool:
    return bool(member.length) and isinstance(member.value[0], tuple)


def _is_about(member: Member) -> bool:
    return any(_ABOUT.fullmatch("".join(words(key))) for key in member.path)


def _are_alike(one: Member, other: Member) -> bool:
    """By their first records: most keys are in both, or they are arrays of one length."""
    if not (_has_objects(one) and _has_objects(other)):
        shapes = {(type(first), len(first)) for array in (one, other) for first in array.value[:1]}
        return len(shapes) == 1
    these, those = (dict(array.value[0]).keys() for array in (one, other))
    return 2 * len(these & those) > len(these | those)


def _place(member: Member) -> str:
    return ".".join(member.path)


def _labels(arrays: Sequence[Member]) -> dict[int, str]:
    """Each array's position, and the keys that tell it from the others."""
    common = set.intersection(*(set(enumerate(array.path)) for array in arrays))
    return {
        array.position: ".".join(step[1] for step in enumerate(array.path) if step not in common)
        for array in arrays
    }


def _left_out(
    arrays: Sequence[Member], others: Sequence[Member], main: Member, may_quote: bool
) -> Iterator[Finding]:
    def named(these: Sequence[Member]) -> str:
        # Keys may be data, such as a person's number.
        names = some_of(list(map(_place, these)), 10)
        return printable(names) if may_quote else plural(len(these), "key")

    first = arrays[0]
    if len(arrays) > 1:
        cause = f"Joined arrays of like records ({named(arrays)}). The last column names each."
        yield note("arrays-joined", cause)
    if others:
        yield note(
            "envelope", f"Read the array under {named(arrays)}, and left out: {named(others)}."
        )
    records = (one for one in others if one.length and one.holds_records and not _is_about(one))
    rivals = [one for one in records if one.size > first.size or _are_alike(first, one)]
    rivals += [main] * (main in others)
    if rivals:
        yield doubt("other-table", f"It has more records, which were left out: {named(rivals)}.")


def _signs_of_more(
    arrays: Sequence[Member], others: Sequence[Member], text: DecodedText
) -> Iterator[str | None]:
    """A count may be of all the arrays, unless it is in an object that holds only one."""

    def sign(these: Sequence[Member], about: Sequence[Member]) -> str | None:
        records = wrapped_records(JsonStream(text.texts()), Wrapped(_labels(these), None))
        joined = these[0]._replace(length=sum(array.length for array in these))
        return sign_of_more(joined, about, records)

    yield sign(arrays, others)
    parents = {array.path[:-1]: array for array in arrays}
    for parent, array in parents.items() if 1 < len(parents) == len(arrays) else ():
        if parent:
            yield sign([array], [one for one in others if one.path[: len(parent)] == parent])


def _one_page(
    arrays: Sequence[Member], others: Sequence[Member], text: DecodedText, is_meant: bool
) -> Iterator[Finding]:
    rows = sum(array.length for array in arrays)
    if sign := next(filter(None, _signs_of_more(arrays, others, text)), None):
        cause = f"The file is one page of a longer reply: it has {plural(rows, 'row')}, and {sign}."
        remedy = (
            "To fetch every page, write the source as api+https://...; to take this page alone, "
            "use --format json."
        )
        cause = printable(cause)
        yield note("one-page", cause) if is_meant else doubt("one-page", cause, remedy)
