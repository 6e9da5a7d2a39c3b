"""What the review needs to know of a unit's current version, read from the lake."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ingest.core.model import Table, same_bytes
from ingest.formats.conversion import Converted
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage.base import GoneError
from ingest.lake.writer import LakeWriter
from ingest.mirror.review import Baseline, Cut
from ingest.mirror.rows import RowComparer, mostly_filled_in
from ingest.transfer.attempt import CompleteFile

# What an editor may add to the end of a text, or take from it.
_BLANK = b" \t\r\n\x1a"
_GZIP = b"\x1f\x8b"


def baseline(
    lake_writer: LakeWriter,
    rows: RowComparer,
    unit: Manifest | None,
    parts: Sequence[CompleteFile],
    outputs: Sequence[Converted],
    dropped_columns: Collection[str],
) -> Baseline:
    if not (unit and unit.current):
        return Baseline(dropped_columns=dropped_columns)
    tables, version = unit.tables(), unit.current

    def has_values(table: Table, column: str) -> bool:
        if table not in tables:  # It was filtered, so the lake cannot tell.
            return True
        try:
            return rows.has_values(rows.table(unit, tables.index(table)), column)
        except GoneError:
            return True

    def mostly_filled(table: Table, columns: Sequence[str]) -> Sequence[str]:
        if table not in tables:
            return ()
        try:
            return mostly_filled_in(rows.table(unit, tables.index(table)), columns)
        except GoneError:
            return ()

    def is_repeated() -> bool:
        try:
            new = [output.path for output in outputs if not output.table.aside]
            return rows.shared(rows.of(unit), new).is_repeated
        except GoneError:
            return False

    cut = None
    if len(parts) == len(version.files) == 1 and parts[0].file.size < version.files[0].size:
        try:
            cut = _cut_by_bytes(parts[0].path, lake_writer.read_raw(version.files[0].sha256))
        except GoneError:
            cut = _cut_by_rows(rows, unit, parts[0].path, outputs)
    return Baseline(
        tables,
        version.review,
        {*dropped_columns, *unit.dropped_columns(unit.schemas)},
        same_bytes(version.files, [part.file for part in parts]),
        cut,
        has_values,
        mostly_filled,
        is_repeated,
    )


def _cut_by_bytes(path: Path, original: Iterable[bytes]) -> Cut | None:
    after = b""
    with path.open("rb") as file:
        for chunk in original:
            ours = file.read(len(chunk))
            if not chunk.startswith(ours):
                return None
            after = after[:1] + chunk[len(ours) :]
            if after.strip(_BLANK):
                is_between = after[:1] in b"\r\n" or _ends_a_line(path)
                return "between rows" if is_between else "in a row"
    return None


def _cut_by_rows(
    rows: RowComparer, unit: Manifest, path: Path, outputs: Sequence[Converted]
) -> Cut | None:
    """For a text whose original was not kept. Other formats prove their own end."""
    assert unit.current
    with path.open("rb") as file:
        head = file.read(1024)
    if (b"\0" in head and not head.startswith(_GZIP)) or head.lstrip().startswith(b"["):
        return None
    if not len(outputs) == len(unit.current.outputs) == 1:
        return None
    try:
        differ = rows.last_cells_differ(outputs[0].path, rows.table(unit, 0))
    except GoneError:
        return None
    if differ and not _ends_a_line(path):
        return "in a row"
    return "between rows" if differ is False and outputs[0].table.rows < unit.current.rows else None


def _ends_a_line(path: Path) -> bool:
    """Of a gzip, the conversion tells that."""
    with path.open("rb") as file:
        is_gzip = file.read(2) == _GZIP
        file.seek(max(path.stat().st_size - 2, 0))
        return is_gzip or file.read().rstrip(b"\0")[-1:] in b"\r\n"
