"""Every option that a user can give to a job."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from ingest.value import Value

Types = Literal["declared", "infer", "text"]


class ConvertOptions(Value):
    """Everything that changes the Parquet made from the same bytes."""

    types: Types = "declared"
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    drop_columns: tuple[str, ...] = ()
    column_types: dict[str, str] = Field(default_factory=dict)
    format: str | None = None
    header_row: str | None = None
    keep_footer: bool = False
    quote: str | None = None
    escape: str | None = None
    column_names: tuple[str, ...] = ()
    layout: str | None = None
    tables: str | None = None


class JobOptions(ConvertOptions):
    """What a user may choose: the same for `run`, `submit`, a mirror and the HTTP API."""

    model_config = ConfigDict(extra="forbid")

    dataset: str | None = None
    force: bool = False
    accept_shrink: bool = False
    restore_columns: bool = False
    dry_run: bool = False
    max_shrink: float | None = Field(default=None, ge=0, le=1)
    keep_raw: bool = True

    def convert_options(self) -> ConvertOptions:
        return ConvertOptions(**{name: getattr(self, name) for name in ConvertOptions.model_fields})

    def given_convert_options(self) -> dict[str, Any]:
        """Those that were set, even to their default: a rebuild keeps the others as stored."""
        return self.model_dump(include=set(ConvertOptions.model_fields), exclude_unset=True)
