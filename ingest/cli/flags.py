"""Flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

from ingest.options import Types

_READING = "Reading"

Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
Wait = Annotated[bool, Option("--wait", help="Follow the job to its end.")]
Concurrency = Annotated[
    int | None,
    Option(min=1, max=64, help="Downloads at once, and conversions as the cores allow."),
]
LakeArgument = Annotated[str, Argument(metavar="LAKE", help="A folder or s3://bucket/prefix.")]
TypesFlag = Annotated[
    Types | None,
    Option("--types", help="How to type columns. Default: declared.", rich_help_panel=_READING),
]
Encoding = Annotated[
    str | None, Option(help="Text encoding. Default: detected.", rich_help_panel=_READING)
]
Delimiter = Annotated[
    str | None, Option(help="CSV separator. Default: detected.", rich_help_panel=_READING)
]
NoHeader = Annotated[
    bool, Option("--no-header", help="The first row is data.", rich_help_panel=_READING)
]
DropColumns = Annotated[
    str | None, Option(metavar="A,B", help="Columns to leave out.", rich_help_panel=_READING)
]


def split_names(names: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (names or "").split(",") if name.strip())
