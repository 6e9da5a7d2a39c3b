"""`ingest accept`: publish what is held."""

from typing import Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import Dataset
from ingest.cli.run import _run_here

commands = typer.Typer()


@commands.command()
def accept(
    lake: LakeArgument,
    dataset: Dataset,
    units: Annotated[
        list[str] | None,
        typer.Argument(metavar="[UNIT…]", help="Names, addresses or globs. Default: all holds."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Publish held versions, exactly as they were held, and record that they were accepted."""
    from ingest.mirror import acceptance

    _run_here([acceptance.accept(lake, dataset, units or ())], None, as_json)
