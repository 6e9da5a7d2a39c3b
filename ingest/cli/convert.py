"""`ingest convert`: one local file to Parquet, with no broker and no lake."""

from pathlib import Path
from typing import Annotated

import typer

from ingest.cli import flags
from ingest.cli.imports import lean_imports
from ingest.cli.output import print_json, say, warn
from ingest.errors import UsageError
from ingest.text import plural

commands = typer.Typer()


@commands.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its content tells its format.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", metavar="OUT", help="A .parquet file, or a folder for several tables."
        ),
    ],
    types: flags.TypesFlag = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    no_header: flags.NoHeader = False,
    drop_columns: flags.DropColumns = None,
    column_type: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=TYPE",
            help="Declare a column's type. Repeatable.",
            rich_help_panel="Reading",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Convert one local file to Parquet."""
    with lean_imports():
        from ingest.formats import api

    conversion = api.convert(
        file,
        out,
        types=types or "declared",
        encoding=encoding,
        delimiter=delimiter,
        no_header=no_header,
        drop_columns=flags.split_names(drop_columns),
        column_types=dict(map(_name_and_type, column_type or ())),
    )
    for warning in conversion.warnings:
        warn(warning)
    if as_json:
        tables = [
            {"path": str(path), **table.model_dump(mode="json", exclude={"rows_by_file"})}
            for table, path in conversion.outputs
        ]
        print_json(
            {
                "source": str(file),
                "rows": sum(table.rows for table, _ in conversion.outputs),
                "outputs": [str(path) for _, path in conversion.outputs],
                "tables": tables,
                "warnings": conversion.warnings,
            }
        )
        return
    for table, path in conversion.outputs:
        facts = [plural(table.rows, "row"), plural(len(table.columns), "column"), table.encoding]
        say(f"{path}: {', '.join(filter(None, facts))}")


def _name_and_type(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise UsageError(f"--column-type takes NAME=TYPE, as in IDADE=integer, not {text!r}.")
    return name, kind
