"""`ingest convert`: one local file to Parquet, with no broker and no lake."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ingest.cli import flags
from ingest.cli.arrow_setup import use_system_allocator
from ingest.cli.output import print_json, say, warn
from ingest.core.options import ConvertOptions
from ingest.core.text import plural

commands = typer.Typer()


@commands.command()
@flags.with_options(ConvertOptions)
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its content tells its format.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", metavar="OUT", help="A .parquet file, or a folder for several tables."
        ),
    ],
    as_json: flags.Json = False,
    **options: Any,
) -> None:
    """Convert one local file to Parquet."""
    use_system_allocator()
    from ingest.formats import api

    conversion = api.convert(file, out, **options)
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
