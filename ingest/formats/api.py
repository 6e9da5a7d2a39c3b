"""Converting one local file: `ingest.convert` and the command of that name."""

import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ingest.core import system
from ingest.core.errors import PermanentError, UsageError
from ingest.core.findings import about, doubts, settled, texts
from ingest.core.options import ConvertOptions, takes
from ingest.core.paths import not_a_device
from ingest.core.validation_errors import explain
from ingest.core.value import replace
from ingest.formats.conversion import Conversion, Converted, Input, convert_files
from ingest.formats.errors import DoubtError
from ingest.formats.option_files import with_file_contents
from ingest.formats.options import check_options


@takes(ConvertOptions)
def convert(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    accept: bool = False,
    **options: Any,
) -> Conversion:
    """Convert `file` to Parquet. `out` is a .parquet file, or a folder for several tables.

    Each output appears whole, and only if every table converted. The result has `outputs`
    (each with its `path` and `table`), `findings`, and their text as `warnings`.
    A doubt raises DoubtError and writes nothing, unless you `accept` it.
    """
    checked = _checked(options)
    source, target = Path(file), Path(out)
    if not source.is_file():
        raise UsageError(f"{source} is not a file. To fetch a URL or a folder, use `ingest run`.")
    is_folder = target.is_dir() or target.suffix.lower() != ".parquet"
    with _staging(target if is_folder else target.parent) as staging:
        try:
            conversion = convert_files([Input(source, source.name)], Path(staging), checked)
            conversion = _settled(conversion, source.name, accept)
            moves = _destinations(conversion.outputs, source, target, is_folder)
            for output, moved in zip(conversion.outputs, moves, strict=True):
                _publish(output.path, moved.path)
        except OSError as error:
            raise PermanentError(f"Cannot convert {source} to {target}: {error}.") from None
    return dataclasses.replace(conversion, outputs=moves)


def _settled(conversion: Conversion, name: str, accept: bool) -> Conversion:
    found = doubts(conversion.findings)
    if found and not accept:
        causes = " ".join(texts(about(name, found)))
        raise DoubtError(
            ("" if causes.startswith(name) else f"{name}: ")
            + f"{causes} Nothing was written. If the result is right as it is, add --accept.",
            conversion.findings,
        )
    codes, how = {each.code for each in found}, "This was accepted."
    outputs = [
        Converted(replace(table, findings=tuple(settled(table.findings, codes, how))), path)
        for table, path in conversion.outputs
    ]
    findings = settled(conversion.findings, codes, how)
    return dataclasses.replace(conversion, outputs=outputs, findings=findings)


def _checked(given: dict[str, Any]) -> ConvertOptions:
    fields = {name: value for name, value in with_file_contents(given).items() if value is not None}
    try:
        options = ConvertOptions.model_validate(fields, extra="forbid")
    except ValidationError as error:
        raise UsageError(explain(error.errors())) from None
    check_options(options)
    return replace(options, drop_columns=tuple(name.strip() for name in options.drop_columns))


def _staging(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """On the destination's file system, so that a rename publishes. Makes no visible folder."""
    try:
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        return tempfile.TemporaryDirectory(prefix=".ingest-", dir=nearest)
    except OSError as error:
        raise UsageError(
            f"Cannot write in {folder}: {error.strerror}. Choose another place for the output."
        ) from None


def _destinations(
    outputs: list[Converted], source: Path, target: Path, is_folder: bool
) -> list[Converted]:
    if len(outputs) > 1 and not is_folder:
        names = ", ".join(str(output.table.name) for output in outputs[:10])
        raise UsageError(
            f"{source.name} holds {len(outputs)} tables ({names}). Give a folder as the output."
        )
    stem = Path(source.name.removesuffix(".gz")).stem
    moves = [
        Converted(table, target / _file_name(table.name or stem) if is_folder else target)
        for table, _ in outputs
    ]
    if any(move.path.exists() and move.path.samefile(source) for move in moves):
        raise UsageError(f"The output would replace {source}. Choose another name for it.")
    return moves


def _file_name(stem: str) -> str:
    """In UTF-8, even where the locale is ASCII."""
    return os.fsdecode(not_a_device(f"{stem}.parquet").encode(errors="surrogateescape"))


def _publish(staged: Path, path: Path) -> None:
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    system.replace(staged, path)
