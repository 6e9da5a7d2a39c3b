"""The `ingest` command. Commands import what is heavy only when they run."""

import sys
from typing import Annotated

import typer

from ingest.cli import (
    accept,
    check,
    codes,
    convert,
    delivery,
    jobs,
    lake,
    maintenance,
    mirrors,
    query,
    run,
    service,
    sources,
    tabulate,
)
from ingest.cli.output import note, say, use_utf8
from ingest.core.errors import IngestError, UsageError

app = typer.Typer(
    help="Mirror public data files into Parquet, and never publish a partial download.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, modules in {
    "Mirror": (run, accept, convert, sources),
    "Lake": (lake, query, tabulate, codes, delivery, maintenance),
    "Service": (jobs, mirrors, check, service),
}.items():
    for module in modules:
        for command in module.commands.registered_commands:
            command.rich_help_panel = panel
        app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"ingest {version('ingest')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    command = context.invoked_subcommand
    if sys.platform == "win32" and command in ("up", "worker", "beat", "serve", "flower"):
        raise UsageError(
            f"`ingest {command}` needs Linux or macOS. On Windows, start the service in Docker or "
            "WSL, or use `ingest run`, which needs no service."
        )


def main() -> None:
    use_utf8()
    try:
        # On Windows, click would expand a glob itself, and the `$` and `%` in a URL or a query.
        app(prog_name="ingest", windows_expand_args=False)
    except IngestError as error:
        note(f"error: {error}", style="red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
