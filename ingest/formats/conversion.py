"""Converting files to Parquet.

A table's encoding, columns and types depend on all of it, yet its first row group nearly always
shows them. So writing starts at once, and starts again only if later rows prove it wrong.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from ingest.core.errors import FormatError
from ingest.core.findings import Finding, about, doubt, note, texts
from ingest.core.model import Table, Whole
from ingest.core.options import ConvertOptions
from ingest.core.text import safe_name
from ingest.formats.aside.choice import with_some_aside
from ingest.formats.aside.written import Written
from ingest.formats.batches import Reader
from ingest.formats.columns.schema_builder import SchemaBuilder
from ingest.formats.discovery import Discovery, FoundTable, table_name
from ingest.formats.error_bodies import error_as_table
from ingest.formats.errors import naming_file
from ingest.formats.parquet_writer import ParquetOutput, replace_metadata
from ingest.formats.row_filter import FilterError

Footer = Callable[[Table], Mapping[str, str]]


class Input(NamedTuple):
    """`name` is for messages."""

    path: Path
    name: str


class Converted(NamedTuple):
    table: Table
    path: Path


@dataclass(frozen=True)
class Conversion:
    """`findings` includes those of each table. It unpacks as `outputs, warnings`."""

    outputs: list[Converted]
    findings: list[Finding]

    @property
    def warnings(self) -> list[str]:
        return texts(self.findings)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.outputs, self.warnings))


def convert_files(
    parts: Sequence[Input],
    folder: Path,
    options: ConvertOptions,
    footer: Footer | None = None,
) -> Conversion:
    """Convert one file, or the parts of one table, into new files in `folder`.

    `footer` gives each file's key-value metadata. After an error nothing is left in `folder`.
    A doubt raises nothing: it is among the findings.
    """
    written, source_names = [], set()
    errors: list[Finding] = []
    with ExitStack() as undo, ExitStack() as cleanup:
        discovery = Discovery(folder, options, cleanup)
        paths = (path for at in count(1) if not (path := folder / f"table-{at}.parquet").exists())
        for name, found, readers in _tables(discovery, parts):
            path = next(paths)
            undo.callback(path.unlink, missing_ok=True)
            member = table_name(found.label) if found.label and not name else None
            table, names = _write_table(name, member, readers, path, options, footer)
            written.append(Written(table, path, found.label, found.member, found.is_hidden))
            errors += _error_bodies(table.unfiltered(), readers, discovery.text_tails)
            source_names |= names
        outputs = list(map(Converted, with_some_aside(written), (one.path for one in written)))
        for table, path in outputs:
            if table.aside and footer:
                replace_metadata(path, footer(table))
        undo.pop_all()
    findings = [*errors, *discovery.findings()]
    for table, _ in outputs:
        findings += about(table.name or table.member or "", table.findings)
    findings += _unmatched_names(options, source_names, findings)
    return Conversion(outputs, list(dict.fromkeys(findings)))


def _error_bodies(
    table: Table, readers: Sequence[Reader], tails: Mapping[str, bytes]
) -> Iterator[Finding]:
    for name in (reader.name for reader in readers):
        if name in tails and (error := error_as_table(name, tails[name], table)):
            yield doubt("error-body", f"{name} {error}", "Check the file at its origin.", name)


def _unmatched_names(
    options: ConvertOptions, source_names: set[str], findings: Sequence[Finding]
) -> list[Finding]:
    look_alikes = " ".join(each.cause for each in findings if each.code == "looks-dropped")
    return [
        note("no-such-column", f"{cause}.")
        for purpose, names in (("drop", options.drop_columns), ("type", options.column_types))
        for name in names
        if name.casefold() not in source_names
        and (cause := f"There is no column {name!r} to {purpose}") not in look_alikes
    ]


def _tables(
    discovery: Discovery, parts: Sequence[Input]
) -> Iterator[tuple[str | None, FoundTable, list[Reader]]]:
    """Each table's name, place and parts. An only table has no name."""
    if len(parts) > 1:
        readers = [_only_table(discovery, part) for part in parts]
        yield None, FoundTable((), readers[0]), readers
        return
    # One at a time, as each sheet of a workbook takes memory.
    tables = discovery.tables(*parts[0])
    first = list(islice(tables, 2))
    if len(first) == 1:
        yield None, first[0], [first[0].reader]
        return
    taken: set[str] = set()
    for found in chain((first.pop(0) for _ in range(len(first))), tables):
        yield _unique_name(found, taken), found, [found.reader]


def _only_table(discovery: Discovery, part: Input) -> Reader:
    found, *others = islice(discovery.tables(*part), 2)
    if others:
        raise FormatError(f"{part.name} holds several tables, so it cannot be one part of a table.")
    return found.reader


def _unique_name(found: FoundTable, taken: set[str]) -> str:
    stem = table_name(found.label)
    names = chain([stem], (safe_name(f"{stem}_{copy}") for copy in count(2)))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _write_table(
    name: str | None,
    member: str | None,
    parts: Sequence[Reader],
    path: Path,
    options: ConvertOptions,
    footer: Footer | None,
) -> tuple[Table, set[str]]:
    """Also returns the names of all the source's columns, in lower case."""
    with ExitStack() as cleanup, naming_file(parts[0].name):
        while True:
            builder = SchemaBuilder(parts, options)
            output, rows = _first_pass(builder, len(parts), path, options, cleanup)
            if not [part for part in parts if part.revise()]:
                break
            cleanup.close()
        if not builder.plan():
            raise FormatError(f"{parts[0].name}: no column is left to write.")
        output = output or _write_again(builder, path, options, cleanup)
        findings = [
            each
            for part in parts
            for each in about(part.name if len(parts) > 1 else "", part.findings)
        ]
        findings += output.filter.findings(is_alone=name is None) if output.filter else ()
        table = Table.model_construct(
            name=name,
            member=member,
            rows=output.rows.total(),
            rows_by_file=tuple(output.rows[part] for part in range(len(parts))),
            whole=Whole(rows=sum(rows), columns=output.columns(whole=True))
            if output.filter
            else None,
            columns=output.columns(),
            empty_columns=tuple(output.empty),
            encoding=_encoding(parts),
            findings=(*findings, *builder.findings(), *output.findings()),
        )
        output.close(footer(table) if footer else None)
    return table, builder.names_seen()


def _first_pass(
    builder: SchemaBuilder, parts: int, path: Path, options: ConvertOptions, cleanup: ExitStack
) -> tuple[ParquetOutput | None, list[int]]:
    """Reads everything. The output is None if its plan turned out wrong."""
    output, sound, rows = None, True, [0] * parts
    for group in builder.groups():
        builder.observe(group)
        rows[group.part] += group.rows
        if output is None:
            output = ParquetOutput(path, builder.plan(), options)
            cleanup.callback(output.close)
        try:
            sound = sound and output.plan == builder.plan() != () and output.write(group)
        except FilterError:  # It may fit the columns' final types.
            sound = False
        if not sound:
            output.close()
        del group  # or two would be in memory while the next is read
    return output if sound else None, rows


def _write_again(
    builder: SchemaBuilder,
    path: Path,
    options: ConvertOptions,
    cleanup: ExitStack,
    rescues: bool = False,
) -> ParquetOutput:
    cleanup.close()
    output = ParquetOutput(path, builder.plan(), options, rescues)
    cleanup.callback(output.close)
    if all(map(output.write, builder.groups())):
        return output
    return _write_again(builder, path, options, cleanup, rescues=True)


def _encoding(parts: Sequence[Reader]) -> str | None:
    names = dict.fromkeys(part.encoding for part in parts if part.encoding)
    if len(names) > 1:
        names.pop("ascii", None)
    return ", ".join(filter(None, names)) or None
