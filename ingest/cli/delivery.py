"""Commands that take a lake's data further: to your own loader, or to a table."""

from typing import Annotated, Literal

import typer

from ingest.cli.arrow_setup import use_system_allocator
from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import MINUTE, AnyDataset, open_lake
from ingest.cli.output import note, print_json, print_table, say
from ingest.cli.query import Decoded
from ingest.core.text import plural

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


@commands.command()
def push(
    lake: LakeArgument,
    dataset: Annotated[str, typer.Argument(help="A dataset, or DATASET/TABLE.")],
    target: Annotated[
        str, typer.Argument(help="postgresql://user@host/database, delta+FOLDER or delta+s3://…")
    ],
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="In PostgreSQL. Default: sih_rd for sih/rd."),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only the rows that meet this condition.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Only these columns.")] = None,
    decoded: Decoded = False,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take over a table that another lake filled.")
    ] = False,
    accept_types: Annotated[
        bool, typer.Option("--accept-types", help="Let a held change of type through.")
    ] = False,
    new_columns: Annotated[
        Literal["add", "hold"], typer.Option(help="Add a new column, or hold the push.")
    ] = "add",
    as_json: Json = False,
) -> None:
    """Make a PostgreSQL or Delta table equal to a dataset, moving only the units that differ."""
    use_system_allocator()
    report = open_lake(lake).push(
        dataset,
        target,
        table,
        where,
        columns,
        decoded,
        adopt=adopt,
        accept_types=accept_types,
        new_columns=new_columns,
    )
    if as_json:
        print_json(report.model_dump(mode="json"))
        return
    say(
        f"{report.table or report.target}: {plural(report.added, 'unit')} added, "
        f"{report.replaced:,} replaced, {report.removed:,} removed, {report.unchanged:,} "
        f"unchanged. Wrote {plural(report.rows, 'row')}; the table has {report.total_rows:,}."
    )
