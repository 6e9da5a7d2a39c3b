"""What a push needs of a table, and the record that the table keeps of what it holds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol, Self

import pyarrow as pa
from pydantic import Field, ValidationError

from ingest.core.errors import IngestError, PermanentError, UsageError
from ingest.core.value import Value, replace
from ingest.delivery.errors import coded
from ingest.lake.metadata.manifest import refuse_newer

_FORMAT_VERSION = 1


class PushedColumn(Value):
    """`name` is the target's, and `type` is Arrow's name for the type that `ingest sql` gives."""

    name: str
    type: str


class PushedUnit(Value):
    """Its rows have `number` in their `_unit` column.

    `first_commit` tells which lake it came from, and `content` from which source bytes.
    Records of earlier releases lack both.
    """

    number: int = 0
    fingerprint: str
    rows: int = 0
    first_commit: str | None = None
    content: str | None = None


class PushState(Value):
    """Stored in the target, in the same transaction as the rows. `units` are by their tags.

    `comments` are by column. `unrecorded_rows` are those of a table whose record was lost.
    """

    format_version: int = _FORMAT_VERSION
    dataset: str
    columns: tuple[PushedColumn, ...] = ()
    partitions: tuple[str, ...] = ()
    units: dict[str, PushedUnit] = Field(default_factory=dict)
    comments: dict[str, str] = Field(default_factory=dict)
    unrecorded_rows: int = Field(default=0, exclude=True)

    @classmethod
    def parse(cls, document: bytes) -> Self:
        refuse_newer(document, "The target's record", known=_FORMAT_VERSION)
        try:
            return cls.model_validate_json(document)
        except ValidationError:
            raise PermanentError(
                "The target's record of what it holds is damaged. Drop the table and push again."
            ) from None

    def may_comment(self, column: str, present: str | None) -> bool:
        """A comment that someone else wrote stays."""
        return present in (None, self.comments.get(column))

    def doubting(self, numbers: set[int]) -> Self:
        """These units were changed by someone else, so they equal no version in the lake."""
        units = {
            tag: replace(unit, fingerprint="") if unit.number in numbers else unit
            for tag, unit in self.units.items()
        }
        return replace(self, units=units)


@dataclass
class Update:
    """The rows of the units `kept` stay, those of `deleted` go, and those of `loaded` come.

    If none is kept, every row of the table goes.
    """

    old: PushState
    planned: PushState
    kept: list[int]
    deleted: list[int]
    loaded: list[int]
    counted: Counter[int] = field(default_factory=Counter)

    def state(self) -> PushState:
        """What to record. It is complete only once the last row has been read."""
        units = {
            tag: replace(unit, rows=unit.rows + self.counted[unit.number])
            for tag, unit in self.planned.units.items()
        }
        return replace(self.planned, units=units)


class Target(Protocol):
    """One table, for the length of one push. Errors are ours, and hold no password."""

    table: str | None
    # Whether its text can hold the character NUL.
    holds_nul: bool

    def column_name(self, name: str) -> str:
        """The same for a name whatever the other columns are, and different for each."""

    def has_type(self, kind: pa.DataType) -> bool:
        """Asked only about times and nested types. If it does not, they are pushed as text."""

    def read(self) -> PushState | None:
        """None if there is no table. Raises UsageError for one that Ingest did not make."""

    def check(self, columns: int) -> None:
        """After `read`, raise if a write of so many columns is bound to fail. Changes nothing."""

    def can_reshape(self, old: PushState, new: PushState) -> bool:
        """Whether rows can stay in place while the columns change in this way."""

    def write(self, update: Update, rows: pa.RecordBatchReader) -> None:
        """Apply all of it or none. Raises ConflictError if another push did since `read`."""


def foreign_table(name: str) -> IngestError:
    message = (
        f"{name} exists, and Ingest did not make it. It was left alone. "
        "Choose another name, or remove it yourself."
    )
    return coded(UsageError(message), "foreign-table")
