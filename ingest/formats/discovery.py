"""Finding the tables of a file, through any archives around them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from ingest.core.errors import FormatError, NotDataError
from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import printable, safe_name, some_of
from ingest.formats.base import Format, ReadContext, Sheet
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.layouts import NO_LAYOUTS, carried_layouts
from ingest.formats.error_bodies import is_error_reply
from ingest.formats.errors import (
    BINARY,
    EMPTY,
    HTML,
    LONE_OBJECT,
    PROSE,
    XML,
    NoTableError,
    naming_file,
)
from ingest.formats.limits import MAX_NESTING, TEXT_TAIL_BYTES, Budget, past_limit
from ingest.formats.names import is_document, name_ending, without_endings
from ingest.formats.registry import FORMATS, HEAD_BYTES, detect, format_named, has_data_ending

_ERROR_REPLY = "an error message"
_TEXTS = PROSE, HTML, XML
_MAX_LISTED = 50


class FoundTable(NamedTuple):
    """`label` is the table's place in the file: member and sheet names.

    `member` is the path of the archive's member that holds it, or "".
    """

    label: tuple[str, ...]
    reader: Reader
    member: str = ""
    is_hidden: bool = False


class _Skipped(NamedTuple):
    """A member or a sheet that gave no table. `what` is a noun, such as "an HTML page"."""

    name: str
    what: str
    is_suspect: bool


class _Place(NamedTuple):
    """`path` is the members' names as they are written. `chosen` is whether --tables takes it."""

    context: ReadContext
    chosen: bool
    label: tuple[str, ...] = ()
    path: str = ""
    depth: int = 0


def table_name(label: Sequence[str]) -> str:
    return safe_name("_".join(label), "table")


def _is_suspect(name: str, error: NoTableError) -> bool:
    """An error page under a table's name is a failure, not a document to pass over."""
    return error.may_be_data or (str(error) in _TEXTS and has_data_ending(name))


def _what_is_read() -> str:
    return f"Ingest reads these formats: {', '.join(FORMATS.names())}."


def _looked_at(file: Blob, error: NoTableError) -> NoTableError:
    if str(error) in (*_TEXTS, LONE_OBJECT) and is_error_reply(file.name, file.head(HEAD_BYTES)):
        return NoTableError(
            _ERROR_REPLY if str(error) == PROSE else f"{error} with {_ERROR_REPLY}",
            may_be_data=True,
        )
    return error


def _refusal(name: str, error: NoTableError) -> FormatError:
    if _ERROR_REPLY in str(error):
        return FormatError(f"{name} is {error}, not a table. Check the file at its origin.")
    message = f"{name} is {error}, not a table that can be converted. {_what_is_read()}"
    if str(error) == PROSE:
        message += " If it is a table, name its --delimiter or its --format."
    return FormatError(message) if _is_suspect(name, error) else NotDataError(message)


class Discovery:
    """Readers stay usable until `cleanup` closes."""

    def __init__(self, folder: Path, options: ConvertOptions, cleanup: ExitStack) -> None:
        self._folder = folder
        self._options = options
        self._cleanup = cleanup
        self._format = format_named(options.format) if options.format else None
        self._not_chosen: list[str] = []
        self._members_read: set[str] = set()
        self._skipped: list[_Skipped] = []
        self._layouts: list[str] = []
        self.text_tails: dict[str, bytes] = {}

    def findings(self) -> list[Finding]:
        """Of what was skipped. Ask after the last table, as a member is judged by the others."""
        stems = {without_endings(name).casefold() for name in self._members_read}
        endings = {name_ending(name) for name in self._members_read} - {""}
        found = []
        for name, what, suspect in self._skipped:
            is_like_data = has_data_ending(name) or name_ending(name) in endings
            if what in (EMPTY, BINARY, HTML, XML) or _ERROR_REPLY in what:
                is_bad = is_like_data and not (is_document(name) or "__MACOSX/" in name)
            else:  # Data that cannot be read is no loss if it is here in another format.
                is_bad = suspect and not is_document(name)
                is_bad &= without_endings(name).casefold() not in stems
            if is_bad:
                is_error = what in (HTML, XML) or _ERROR_REPLY in what
                cause = printable(f"{name} gives no table: it is {what}.")
                remedy = "Check it at its origin, or choose the other members with --tables."
                found.append(doubt("error-body" if is_error else "bad-member", cause, remedy, name))
            else:
                found.append(note("skipped", printable(f"Skipped {name}: it is {what}."), "", name))
        if self._layouts:
            cause = f"Took {some_of(self._layouts, 3)} for the layouts of other members."
            found.append(note("layouts", printable(cause)))
        return found

    def tables(self, path: Path, name: str) -> Iterator[FoundTable]:
        """Yields at least one table, or raises."""
        budget = Budget(path.stat().st_size)
        context = ReadContext(self._options, self._folder, self._cleanup, budget)
        file, found = Blob.at(path, name), False
        try:
            for table in self._search(file, _Place(context, not self._options.tables)):
                found = True
                self._members_read.add(table.member)
                yield table
        except NoTableError as error:
            raise _refusal(name, _looked_at(file, error)) from None
        if not found:
            raise self._nothing_found(name)

    def _nothing_found(self, name: str) -> FormatError:
        if self._options.tables and not self._skipped:
            names = ", ".join(self._not_chosen[:_MAX_LISTED]) or "no members or sheets"
            more = ", ..." * (len(self._not_chosen) > _MAX_LISTED)
            return FormatError(
                f"--tables {self._options.tables!r} matches nothing in {name}. "
                f"It holds: {printable(names)}{more}."
            )
        is_suspect = any(one.is_suspect for one in self._skipped)
        kind = FormatError if is_suspect or self._options.tables else NotDataError
        causes = [each.cause for each in self.findings()[:10]]
        return kind(" ".join([f"{name} holds no table.", *causes, _what_is_read()]))

    def _search(self, file: Blob, place: _Place) -> Iterator[FoundTable]:
        with naming_file(file.name):
            kind = self._format_of(file, place)
            if kind.is_container and place.depth >= MAX_NESTING:
                raise past_limit("its nesting", MAX_NESTING, "archives within one another")
            is_wanted = place.chosen or (not place.path and self._names_match(file.name))
            if place.path and not (is_wanted or kind.is_container or kind.has_sheets):
                self._not_chosen.append(place.path)
                return
            contents = kind.open(self._keeping_tail(file) if kind.is_text else file, place.context)
            if isinstance(contents, Reader) and not is_wanted:
                self._not_chosen.append(file.name)
            elif isinstance(contents, Reader):
                yield FoundTable(place.label, contents, place.path)
            elif isinstance(contents, Blob):
                yield from self._search(contents, place._replace(depth=place.depth + 1))
            else:
                yield from self._parts(file, contents, place)

    def _parts(
        self, file: Blob, parts: Sequence[Blob | Sheet], place: _Place
    ) -> Iterator[FoundTable]:
        options, members = self._options, [part for part in parts if isinstance(part, Blob)]
        layouts = NO_LAYOUTS if options.layout or options.format else carried_layouts(members)
        for part in parts:
            if part.name in layouts.members and part.name != options.tables:
                self._layouts.append(part.name)
                continue
            context = replace(place.context, layout=layouts.of.get(part.name))
            yield from self._part(file, part, place._replace(context=context), len(parts) > 1)

    def _keeping_tail(self, file: Blob) -> Blob:
        def chunks() -> Iterator[bytes]:
            tail = b""
            for chunk in file.chunks():
                tail = (tail + chunk[-TEXT_TAIL_BYTES:])[-TEXT_TAIL_BYTES:]
                yield chunk
            self.text_tails[file.name] = tail

        return file._replace(chunks=chunks)

    def _format_of(self, file: Blob, place: _Place) -> Format:
        """--format names the tables' format, or else that of the outermost container."""
        head, given = file.head(HEAD_BYTES), self._format
        if given and given.is_container:
            if not place.depth:
                return given
            given = None
        try:
            detected = detect(head, file.name, self._options.encoding)
        except NoTableError as error:
            if not head and (layout := place.context.layout) and layout.is_own:
                return format_named("csv")
            is_beside_data = place.context.among_others and not error.may_be_data
            is_page = str(error) == HTML and b"<html" in head.lower()
            is_failure = str(error) == EMPTY or is_error_reply(file.name, head)
            if given and given.name == "html" and is_page:
                return given
            if not given or is_beside_data or is_page or is_failure:
                raise
            return given
        # A workbook is a ZIP archive too, which finds its sheets. An export has a false name.
        is_evident = detected.is_container or detected.name in ("html", "xml2003")
        return given if given and not is_evident else detected

    def _part(
        self, parent: Blob, part: Blob | Sheet, outer: _Place, has_siblings: bool
    ) -> Iterator[FoundTable]:
        is_sheet = isinstance(part, Sheet)
        label = (*outer.label, part.name if is_sheet else without_endings(part.name))
        path = f"{outer.path}/{part.name}" if outer.path else part.name
        chosen = outer.chosen or self._names_match(path, part.name, label[-1], table_name(label))
        # What the user asks for by its very name is not taken for a document.
        is_named = self._options.tables in (path, part.name)
        among_others = (has_siblings or outer.context.among_others) and not is_named
        context = replace(outer.context, among_others=among_others)
        place = _Place(context, chosen, label, path, outer.depth + 1)
        try:
            if isinstance(part, Blob):
                yield from self._member(part._replace(name=f"{parent.name}/{part.name}"), place)
            elif chosen:
                yield FoundTable(
                    label, part.open(has_siblings and not is_named), outer.path, part.is_hidden
                )
            else:
                self._not_chosen.append(path)
        except NoTableError as error:
            self._skip(f"sheet {part.name!r}" if is_sheet else part.name, error, place)

    def _member(self, member: Blob, place: _Place) -> Iterator[FoundTable]:
        try:
            yield from self._search(member, place)
        except NoTableError as error:
            # Damage can make a table look like something else.
            with naming_file(member.name):
                drain(member.chunks())
            raise _looked_at(member, error) from None

    def _names_match(self, *names: str) -> bool:
        pattern = normalize("NFC", self._options.tables or "").casefold()
        folded = [normalize("NFC", name).casefold() for name in names]
        folded += [name.rpartition("/")[2] for name in folded]
        return any(name == pattern or fnmatchcase(name, pattern) for name in folded)

    def _skip(self, name: str, error: NoTableError, place: _Place) -> None:
        if not place.chosen:
            self._not_chosen.append(place.path)
            return
        self._skipped.append(_Skipped(name, str(error), _is_suspect(name, error)))
