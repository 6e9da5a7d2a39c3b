"""`ingest tabulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ingest.cli.flags import Json
from ingest.cli.lake import open_lake
from ingest.cli.output import note, say
from ingest.cli.query import AsOf
from ingest.core.errors import UsageError

commands = typer.Typer()

_ROWS_SHOWN = 1000


@commands.command()
def tabulate(
    source: Annotated[str, Argument(metavar="SOURCE|LAKE", help="A source to mirror, or a lake.")],
    dataset: Annotated[str | None, Argument(help="With a lake: a dataset, such as sim/do.")] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Any columns. Also age_group, health_region, residence_state, icd_category, "
            "icd_block, week, and a kit's grouping as COLUMN:GROUPING.",
        ),
    ] = None,
    across: Annotated[str | None, Option(metavar="C", help="Spread it across the page.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="SQL", help="A condition. It narrows the population too.")
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="M,M", help="count (the default), sum:COLUMN or mean:COLUMN."),
    ] = None,
    rate: Annotated[int | None, Option(metavar="N", help="For each N people and year.")] = None,
    per: Annotated[
        str | None, Option(metavar="DATASET", help="Divide by its rows, such as sinasc/dn.")
    ] = None,
    standard: Annotated[
        str | None, Option(metavar="who|brazil-YEAR", help="Add the age-standardised rate.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="Keep the N largest rows.")] = None,
    all_records: Annotated[
        bool, Option("--all-records", help="Also count discarded cases and continued long stays.")
    ] = False,
    event_columns: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="They describe the event, so their rates divide by everyone."),
    ] = None,
    language: Annotated[str, Option(metavar="en|pt", help="Of headings and notes.")] = "en",
    to: Annotated[
        str | None, Option(metavar="LAKE", help="Where to mirror a source. Default: your own lake.")
    ] = None,
    as_of: AsOf = None,
    out: Annotated[
        list[Path] | None,
        Option(
            "--output", "-o", help="Write .xlsx, .csv, .parquet, or a chart: .png, .svg, .html."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a table of counts, sums, means or rates, with its notes."""
    from ingest.analysis import page
    from ingest.analysis.result import check_target

    for path in out or ():
        check_target(path)
    conditions = [f"({one})" for one in where] if where and len(where) > 1 else where or ()
    options = {
        "by": ",".join(by or ()),
        "across": across,
        "where": " AND ".join(conditions) or None,
        "measure": ",".join(measure or ["count"]),
        "rate": rate,
        "per": per,
        "standard": standard,
        "top": top,
        "all_records": all_records,
        "event_columns": ",".join(event_columns or ()),
        "language": language,
    }
    if dataset is None:
        from ingest.api.tabulate import tabulate as of_source

        if as_of or (Path(source) / "_ingest").is_dir():
            raise UsageError("Name a lake and its dataset: ingest tabulate ./lake sim/do.")
        result = of_source(source, to, **options)
    elif to:
        raise UsageError("--to is for a source. With a lake and a dataset, leave it out.")
    else:
        result = open_lake(source).tabulate(dataset, as_of=as_of, **options)
    for path in out or ():
        result.save(path)
    if as_json:
        print(result.to_bytes("json").decode())
        return
    if not out:
        for line in (*page.as_text(result, _ROWS_SHOWN), ""):
            say(line)
    for text in result.notes:
        (note if out else say)(text)
