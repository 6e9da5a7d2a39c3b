"""Converting files to Parquet.

A table's encoding, columns and types depend on all of it, yet its first row group nearly always
shows them. So writing starts at once, and starts again only if later rows prove it wrong.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from ingest.core.errors import FormatError
from ingest.core.findings import Finding, note, texts
from ingest.core.model import Table
from ingest.core.options import ConvertOptions
from ingest.core.text import safe_name
from ingest.formats.batches import Reader
from ingest.formats.columns.schema_builder import SchemaBuilder
from ingest.formats.discovery import Discovery, FoundTable, Skipped, table_name
from ingest.formats.errors import naming_file
from ingest.formats.parquet_writer import ParquetOutput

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
    """`warnings` includes those of each table. It unpacks as `outputs, warnings`.

    `text_tails` has the last bytes of each text that became a table, by its name.
    """

    outputs: list[Converted]
    findings: list[Finding]
    skipped: tuple[Skipped, ...] = ()
    text_tails: Mapping[str, bytes] = field(default_factory=dict, repr=False)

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
    """
    outputs, warnings, source_names = [], [], set()
    with ExitStack() as undo, ExitStack() as cleanup:
        discovery = Discovery(folder, options, cleanup)
        paths = (path for at in count(1) if not (path := folder / f"table-{at}.parquet").exists())
        for name, member, readers in _tables(discovery, parts):
            path = next(paths)
            undo.callback(path.unlink, missing_ok=True)
            table, names = _write_table(name, member, readers, path, options, footer)
            outputs.append(Converted(table, path))
            warnings += [f"{name}: {text}" if name else text for text in table.warnings]
            source_names |= names
        undo.pop_all()
    for purpose, names_given in (("drop", options.drop_columns), ("type", options.column_types)):
        warnings += [
            f"There is no column {name!r} to {purpose}."
            for name in names_given
            if name.casefold() not in source_names
        ]
    return Conversion(
        outputs,
        [note("unsorted", text) for text in (*discovery.warnings, *warnings)],
        tuple(discovery.skipped),
        discovery.text_tails,
    )


def _tables(
    discovery: Discovery, parts: Sequence[Input]
) -> Iterator[tuple[str | None, str | None, list[Reader]]]:
    """Each table's name and parts. An only table has no name, but may have that of its member."""
    if len(parts) > 1:
        yield None, None, [_only_table(discovery, part) for part in parts]
        return
    # One at a time, as each sheet of a workbook takes memory.
    tables = discovery.tables(*parts[0])
    first = list(islice(tables, 2))
    if len(first) == 1:
        yield None, table_name(first[0].label) if first[0].label else None, [first[0].reader]
        return
    taken: set[str] = set()
    for found in chain((first.pop(0) for _ in range(len(first))), tables):
        yield _unique_name(found, taken), None, [found.reader]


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
            output, rows = _first_pass(builder, len(parts), path, cleanup)
            if not [part for part in parts if part.revise()]:
                break
            cleanup.close()
        if not builder.plan():
            raise FormatError(f"{parts[0].name}: no column is left to write.")
        output = output or _write_again(builder, path, cleanup)
        notes = [
            f"{part.name}: {text}" if len(parts) > 1 else text
            for part in parts
            for text in part.warnings
        ]
        table = Table.model_construct(
            name=name,
            member=member,
            rows=sum(rows),
            rows_by_file=tuple(rows),
            columns=output.columns(),
            encoding=_encoding(parts),
            findings=(
                *(
                    note("unsorted", text)
                    for text in (*notes, *builder.warnings(), *output.warnings())
                ),
                *(each for part in parts for each in part.findings),
            ),
        )
        output.close(footer(table) if footer else None)
    return table, builder.names_seen()


def _first_pass(
    builder: SchemaBuilder, parts: int, path: Path, cleanup: ExitStack
) -> tuple[ParquetOutput | None, list[int]]:
    """Reads everything. The output is None if its plan turned out wrong."""
    output, sound, rows = None, True, [0] * parts
    for group in builder.groups():
        builder.observe(group)
        rows[group.part] += group.rows
        if output is None:
            output = ParquetOutput(path, builder.plan())
            cleanup.callback(output.close)
        sound = sound and output.plan == builder.plan() != () and output.write(group)
        if not sound:
            output.close()
        del group  # or two would be in memory while the next is read
    return output if sound else None, rows


def _write_again(
    builder: SchemaBuilder, path: Path, cleanup: ExitStack, rescues: bool = False
) -> ParquetOutput:
    cleanup.close()
    output = ParquetOutput(path, builder.plan(), rescues)
    cleanup.callback(output.close)
    if all(map(output.write, builder.groups())):
        return output
    return _write_again(builder, path, cleanup, rescues=True)


def _encoding(parts: Sequence[Reader]) -> str | None:
    names = dict.fromkeys(part.encoding for part in parts if part.encoding)
    if len(names) > 1:
        names.pop("ascii", None)
    return ", ".join(filter(None, names)) or None
