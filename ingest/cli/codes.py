"""`ingest codes`: what a dataset's columns and codes mean."""

from typing import TYPE_CHECKING, Annotated

import typer

from ingest.cli.flags import Json, LakeArgument
from ingest.cli.lake import Dataset, open_lake
from ingest.cli.output import print_json, print_table, say
from ingest.cli.query import AsOf
from ingest.core.text import some_of

if TYPE_CHECKING:
    from ingest.decoding.report import CodeCount, CodeList, DatasetCodes

commands = typer.Typer()


@commands.command()
def codes(
    lake: LakeArgument,
    dataset: Dataset,
    column: Annotated[
        str | None, typer.Argument(metavar="[COLUMN]", help="List this column's codes.")
    ] = None,
    grouping: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Label them with this table of the kit.")
    ] = None,
    as_of: AsOf = None,
    as_json: Json = False,
) -> None:
    """Describe a dataset's columns, or list one column's codes and where their labels came from."""
    from ingest.decoding.report import CodeList

    report = open_lake(lake).codes(dataset, column, grouping=grouping, as_of=as_of)
    if as_json:
        print_json(report.model_dump(mode="json"))
    elif isinstance(report, CodeList):
        _print_codes(report)
    else:
        _print_columns(report)


def _print_columns(report: "DatasetCodes") -> None:
    print_table(
        ["column", "labelled", "description", "from"],
        (
            [one.name, _percent(one.labelled_share), one.description, one.description_source]
            for one in report.columns
        ),
    )
    if report.labelled_share is not None:
        say(f"{_percent(report.labelled_share)} of the coded cells have a label.")


def _print_codes(report: "CodeList") -> None:
    if report.description:
        say(f"{report.column}: {report.description} ({report.description_source})", style="bold")
    print_table(
        ["code", "label", "rows", "from"],
        ([one.code or "(blank)", one.label, one.count, _origin(one)] for one in report.codes),
    )
    if len(report.groupings) > 1:
        say(f"--grouping takes {some_of(report.groupings)}.", style="dim")


def _origin(code: "CodeCount") -> str | None:
    if not code.label:
        return None
    place = code.file if code.kit == code.file else f"{code.kit}, {code.file}"
    if code.line and code.kit != code.file:
        place = f"{place}, line {code.line}"
    if code.override_source:
        official = f"; {place} says {code.official_label}" if code.official_label else ""
        return f"our words, after {code.override_source}{official}"
    return place


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
