"""Commands that read a lake's data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ingest.cli import coverage_check
from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import MINUTE, AnyDataset, Dataset, open_lake
from ingest.cli.output import note, print_json, print_table, say
from ingest.core.errors import UsageError
from ingest.core.text import plural, some_of

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Coverage
    from ingest.lake.reports.schema_changes import ColumnHistory

commands = typer.Typer()

AsOf = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="As the lake was then: 2026-03-01 or 2026-03-01T12:00Z."),
]
Decoded = Annotated[
    bool, typer.Option("--decoded", help="Add labels, dates, ages and places to DATASUS's codes.")
]

_MARKS = {
    "published": "#",
    "preliminary": "p",
    "missing": "m",
    "held": "H",
    "failed": "F",
    "damaged": "D",
    "hole": "!",
    "late": ".",
}
_YEARS_PER_BLOCK = 6
_NOTES_SHOWN = 20
_CHANGES_SHOWN = 20


@commands.command()
def sql(
    lake: LakeArgument,
    query: Annotated[str, typer.Argument(help='DuckDB SQL. Each dataset is a table: "sih/rd".')],
    as_of: AsOf = None,
    decoded: Decoded = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
    out: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a .parquet, .csv or .xlsx file.")
    ] = None,
) -> None:
    """Query a lake."""
    from ingest.cli import sql_output
    from ingest.lake.query.sql import explaining_errors

    if as_csv + as_json + bool(out) > 1:
        raise UsageError("Choose one of --csv, --json and -o.")
    opened = open_lake(lake)
    if out:
        sql_output.check_target(out, opened.location)
    result = opened.sql(query, as_of, decoded)
    with explaining_errors():
        if out:
            sql_output.write(result, out)
        elif as_json:
            sql_output.print_json(result)
        elif as_csv:
            sql_output.print_csv(result)
        else:
            sql_output.show(result)


@commands.command()
def schema(
    lake: LakeArgument,
    dataset: Dataset,
    view: Annotated[
        bool, typer.Option("--view", help="Print the CREATE VIEW for your own DuckDB.")
    ] = False,
    decoded: Decoded = False,
    as_json: Json = False,
) -> None:
    """Show a dataset's columns, their types and the periods that have them."""
    if view and decoded:
        raise UsageError("A view has no decoded columns. Use `ingest export --decoded` instead.")
    opened = open_lake(lake)
    if as_json:
        columns = [column.model_dump(mode="json") for column in opened.schema(dataset, decoded)]
        statement = {"view": opened.view(dataset)} if view else {}
        print_json({"dataset": dataset.strip("/"), "columns": columns, **statement})
    elif view:
        print(opened.view(dataset))
    else:
        _print_columns(opened.schema(dataset, decoded))


@commands.command()
def coverage(
    lake: LakeArgument,
    dataset: AnyDataset = None,
    days: Annotated[int, typer.Option(min=0, max=99_999, help="How far back to list changes.")] = 7,
    check: coverage_check.Check = False,
    config: coverage_check.ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Show freshness, holes, what is held or missing, and what changed lately."""
    reports = open_lake(lake).coverage(dataset, days)
    if check:
        coverage_check.conclude(lake, reports, dataset, config, as_json)
        return
    if as_json:
        print_json({"datasets": [report.model_dump(mode="json") for report in reports]})
        return
    for report in reports:
        _print_coverage(report)
    if any(report.cells for report in reports):
        say("  ".join(f"{mark} {status}" for status, mark in _MARKS.items()), style="dim")
    if not reports:
        note("The lake is empty.")


@commands.command()
def export(
    lake: LakeArgument,
    dataset: Dataset,
    out: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    as_of: AsOf = None,
    decoded: Decoded = False,
    as_json: Json = False,
) -> None:
    """Copy a dataset, as it is or as it was, with a provenance file to cite."""
    from ingest.lake.query.export import PROVENANCE

    provenance = open_lake(lake).export(dataset, out, as_of, decoded)
    if as_json:
        print_json(provenance)
    else:
        say(f"Wrote {plural(len(provenance['files']), 'file')} and {PROVENANCE} to {out}.")


def _print_columns(columns: "list[ColumnHistory]") -> None:
    lines: list[list[object]] = []
    for column in columns:
        forms = [
            [f"{form.name} {form.type}", form.files, some_of(form.periods)] for form in column.forms
        ] or [["(added by the lake)", None, None]]
        lines.append([column.name, column.type, *forms[0]])
        lines += [[None, None, *form] for form in forms[1:]]
    print_table(["column", "type", "in the files", "files", "periods"], lines)


def _print_coverage(report: "Coverage") -> None:
    facts = [plural(report.units, "unit"), plural(report.rows, "row")]
    if report.newest_period:
        facts.append(f"up to {report.newest_period}")
    if report.last_published:
        facts.append(f"last published {report.last_published:{MINUTE}} UTC")
    say(f"{report.dataset}: {', '.join(facts)}", style="bold")
    _print_grid(report)
    for label, troubles in (
        ("held", report.held),
        ("failed", report.failed),
        ("doubled", report.doubled),
        ("missing at the origin", report.missing),
        ("damaged", report.damaged),
    ):
        for one in troubles:
            since = f" since {one.since:{MINUTE}}" if one.since else ""
            say(f"  {one.name} is {label}{since}{f': {one.reason}' if one.reason else ''}")
    notes = [each for each in report.notes if each.code != "hole"]  # The grid names those.
    for finding in notes[:_NOTES_SHOWN]:
        say(f"  note: {finding.text}")
    if len(notes) > _NOTES_SHOWN:
        say("  and more notes; `ingest ls --json` has each file's")
    for change in report.changes[:_CHANGES_SHOWN]:
        say(f"  {change.at:{MINUTE}}  {change.name}  {change.kind}  {change.row_delta:+,} rows")
    if (more := len(report.changes) - _CHANGES_SHOWN) > 0:
        say(f"  and {plural(more, 'earlier change')}; --json lists all")
    say("")


def _print_grid(report: "Coverage") -> None:
    """A line per state, and under each year its twelve months, or one mark if it is yearly."""
    from ingest.lake.reports.schema_changes import spans

    marks = {(cell.state, cell.period): _MARKS[cell.status] for cell in report.cells}
    monthly = {period.partition("-")[0] for period in report.periods if "-" in period}
    years = sorted({period.partition("-")[0] for period in report.periods})
    step = _YEARS_PER_BLOCK * (1 if monthly else 3)

    def months(state: str, year: str) -> str:
        whole = marks.get((state, year), " ")
        if year not in monthly:
            return whole.ljust(len(year))
        return "".join(marks.get((state, f"{year}-{month:02}"), whole) for month in range(1, 13))

    width = max(map(len, report.states), default=0)
    for block in (years[start : start + step] for start in range(0, len(years), step)):
        heading = " ".join(year.ljust(12 if year in monthly else 0) for year in block)
        say(f"  {'':{width}} {heading}".rstrip(), style="dim")
        for state in report.states:
            say(f"  {state:{width}} {' '.join(months(state, year) for year in block)}".rstrip())
    for state in report.states:
        if holes := {cell.period for cell in report.holes if cell.state == state}:
            say(f"  {state} has holes: {', '.join(spans(report.periods, holes))}")
