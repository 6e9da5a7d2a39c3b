"""`ingest convert`: one local file to Parquet, with no broker and no lake."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ingest.cli import flags
from ingest.cli.arrow_setup import use_system_allocator
from ingest.cli.output import note, print_json, say
from ingest.core.findings import about
from ingest.core.options import ConvertOptions
from ingest.core.text import plural

if TYPE_CHECKING:
    from ingest.formats.conversion import Conversion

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
    accept: Annotated[
        bool, typer.Option("--accept", help="Write the result even if there is a doubt about it.")
    ] = False,
    as_json: flags.Json = False,
    **options: Any,
) -> None:
    """Convert one local file to Parquet."""
    use_system_allocator()
    from ingest.formats import api
    from ingest.formats.conversion import Conversion
    from ingest.formats.errors import DoubtError

    try:
        conversion = api.convert(file, out, accept=accept, **options)
    except DoubtError as error:
        if as_json:
            print_json({**_report(file, Conversion([], error.findings)), "error": str(error)})
        raise
    for text in conversion.warnings:
        note(f"note: {text}", style="yellow")
    if as_json:
        print_json(_report(file, conversion))
        return
    for table, path in conversion.outputs:
        facts = [plural(table.rows, "row"), plural(len(table.columns), "column"), table.encoding]
        facts += ["set aside"] * table.aside
        say(f"{path}: {', '.join(filter(None, facts))}")


def _report(file: Path, conversion: "Conversion") -> dict[str, Any]:
    tables = [
        {
            "path": str(path),
            **table.model_dump(mode="json", exclude={"rows_by_file"}),
            "warnings": table.warnings,
        }
        for table, path in conversion.outputs
    ]
    return {
        "source": str(file),
        "rows": sum(table.rows for table, _ in conversion.outputs if not table.aside),
        "outputs": [str(path) for _, path in conversion.outputs],
        "tables": tables,
        "findings": [each.model_dump() for each in about(file.name, conversion.findings)],
        "warnings": conversion.warnings,
    }
