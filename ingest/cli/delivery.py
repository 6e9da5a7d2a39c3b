"""Commands that take a lake's data further: to your own loader, or to a table."""

from typing import Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import MINUTE, AnyDataset, open_lake
from ingest.cli.output import note, print_json, print_table, say

commands = typer.Typer()


@commands.command()
def changes(
    lake: LakeArgument,
    dataset: AnyDataset = None,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="The cursor of the last answer.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many units.")] = None,
    as_json: Json = False,
) -> None:
    """List the units that were added, replaced or removed since a cursor."""
    found = open_lake(lake).changes(dataset, after, limit)
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    if found.changes:
        print_table(
            ["when (UTC)", "dataset", "unit", "change", "rows"],
            (
                [f"{one.published_at:{MINUTE}}", one.dataset, one.name, one.kind, one.rows]
                for one in found.changes
            ),
        )
    else:
        note("Nothing has changed.")
    if found.more:
        note("There are more changes. Give this cursor to --after to see them.")
    say(f"cursor: {found.cursor}")
