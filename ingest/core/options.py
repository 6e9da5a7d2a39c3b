"""Every option that a user can give to a job, each declared once.

A field here is also a flag (`cli/flags.py`), a key of a mirror, a Python argument and a field of
the HTTP API, and its description is their help text. The lake stores a `ConvertOptions`, so a
field keeps its name and its default for good.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from ingest.core.findings import check_allowed
from ingest.core.value import Value, replace

Types = Literal["declared", "infer", "text"]
Function = TypeVar("Function", bound=Callable[..., Any])

MAX_LAYOUT = 500_000
MAX_CONDITION = 100_000


@dataclass(frozen=True)
class Flag:
    """How an option looks on the command line: its value's placeholder, and any other name."""

    metavar: str
    name: str | None = None


def split_names(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())


def _names(value: object) -> object:
    return split_names(value) if isinstance(value, str) else value


def _rows(value: object) -> object:
    return str(value) if type(value) is int else value


Names = Annotated[tuple[str, ...], BeforeValidator(_names, list[str] | str), Flag("A,B")]
Rows = Annotated[str | None, BeforeValidator(_rows, int | str | None), Flag("N|A-B")]


class ConvertOptions(Value):
    """The reading options: everything that changes the Parquet made from the same bytes."""

    types: Types = Field(
        default="declared", description="How columns get their types. Default: declared."
    )
    encoding: Annotated[str | None, Flag("NAME")] = Field(
        default=None, description="The encoding of the text. Default: detected."
    )
    delimiter: Annotated[str | None, Flag("C")] = Field(
        default=None, description="The character between a CSV's cells, or tab. Default: detected."
    )
    no_header: bool = Field(default=False, description="The first row is data.")
    drop_columns: Names = Field(default=(), description="Columns to leave out.")
    column_types: Annotated[dict[str, str], Flag("NAME=TYPE", "--column-type")] = Field(
        default_factory=dict, description="The types of the columns that you name."
    )
    format: Annotated[str | None, Flag("NAME")] = Field(
        default=None, description="The file's format, such as csv. Default: detected."
    )
    header_row: Rows = Field(
        default=None,
        description="The header's row, counted from 1, or a range of rows that are joined into "
        "one name for each column. Default: detected.",
    )
    keep_footer: bool = Field(default=False, description="Leave out nothing below the header.")
    quote: Annotated[str | None, Flag("C|none")] = Field(
        default=None, description="The character that quotes a CSV's cells, or none."
    )
    escape: Annotated[str | None, Flag("C")] = Field(
        default=None, description="The character that escapes a quote in a CSV's cells."
    )
    column_names: Names = Field(default=(), description="Names for the columns, in order.")
    layout: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        max_length=MAX_LAYOUT,
        description="The columns of fixed-width text: a CSV of name,start,width, or IBGE's SAS "
        "INPUT file. The HTTP API takes the file's content, not its name.",
    )
    tables: Annotated[str | None, Flag("GLOB")] = Field(
        default=None, description="Read only these members of an archive or sheets of a workbook."
    )
    keep_rows: Annotated[str | None, Flag("SQL")] = Field(
        default=None,
        max_length=MAX_CONDITION,
        description="Store only the rows that meet this condition on the file's own columns.",
    )
    keep_columns: Names = Field(default=(), description="Store only these columns.")

    @property
    def is_filtered(self) -> bool:
        return bool(self.keep_rows or self.keep_columns)

    def with_filters_of(self, other: "ConvertOptions") -> Self:
        return replace(self, keep_rows=other.keep_rows, keep_columns=other.keep_columns)


class JobOptions(ConvertOptions):
    """What a user may choose: the same for `run`, `submit`, a mirror and the HTTP API."""

    model_config = ConfigDict(extra="forbid")

    dataset: Annotated[str | None, Flag("NAME")] = Field(
        default=None, description="The folder and table in the lake. Default: from the source."
    )
    force: bool = Field(default=False, description="Do the work again, even for what is unchanged.")
    accept_shrink: bool = Field(
        default=False, description="Publish what is held only because it lost rows."
    )
    allow: Annotated[Names, AfterValidator(check_allowed), Flag("CODE")] = Field(
        default=(), description="Make this kind of doubt a note, where it returns every night."
    )
    keep_editions: bool = Field(
        default=False, description="A re-dated file does not replace the last one. Each is data."
    )
    restore_columns: bool = Field(
        default=False, description="Publish columns that an earlier run dropped."
    )
    dry_run: bool = Field(default=False, description="Show what would be done, and do nothing.")
    max_shrink: Annotated[float | None, Flag("SHARE")] = Field(
        default=None,
        ge=0,
        le=1,
        description="Hold a new version that loses more than this share of its rows, from 0 to 1. "
        "Default: 0.1.",
    )
    keep_raw: bool = Field(
        default=True,
        description="Keep the origin's bytes, which a rebuild needs. "
        "Default: keep, unless --keep-rows or --keep-columns is given.",
    )
    decoded: bool = Field(
        default=False, description="Also mirror the code tables that decoding these sources needs."
    )

    def convert_options(self) -> ConvertOptions:
        return ConvertOptions(**{name: getattr(self, name) for name in ConvertOptions.model_fields})

    def given_convert_options(self) -> dict[str, Any]:
        """Those that were set, even to their default: a rebuild keeps the others as stored."""
        return self.model_dump(include=set(ConvertOptions.model_fields), exclude_unset=True)


def takes(options: type[ConvertOptions]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature, for `help()` and notebooks."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.get_default(call_default_factory=True),
            )
            for name, field in options.model_fields.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
        return function

    return spell_out
