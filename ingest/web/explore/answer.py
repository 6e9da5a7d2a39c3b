"""What passes between the server and the process that answers. Imports no DuckDB."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ingest.web.dashboard.paging import Window
from ingest.web.explore.address import Address
from ingest.web.language import Language

Wanted = Literal["table", "rows", "csv", "xlsx"]


class QuestionLimits(NamedTuple):
    """Of one question. `cells` are the table's rows times the values that are spread across."""

    seconds: float = 20
    memory_mb: int = 1000
    cells: int = 100_000


class Task(NamedTuple):
    lake: str
    dataset: str
    address: Address
    wanted: Wanted
    offset: int
    language: Language
    limits: QuestionLimits
    shown_columns: tuple[str, ...]


class Field(NamedTuple):
    """A column that the form offers."""

    name: str
    heading: str
    description: str | None
    kind: Literal["common", "own", "grouping"]
    is_quantity: bool = False


class Choices(NamedTuple):
    """A filter's column, and its values with their labels. There are none if it has too many."""

    field: Field
    labels: Mapping[str, str]
    is_text: bool
    order: Literal["number", "date"] | None


class Ready(NamedTuple):
    title: str
    query: Mapping[str, Sequence[str]]


class QuestionForm(NamedTuple):
    fields: Sequence[Field]
    masked: Sequence[str]
    ready: Sequence[Ready]
    has_rates: bool

    def field(self, name: str) -> Field:
        """Also of a column that it does not offer."""
        return next((it for it in self.fields if it.name == name), Field(name, name, None, "own"))


class ColumnHeading(NamedTuple):
    text: str
    is_number: bool


class ShownTable(NamedTuple):
    """`groups` has each value that is spread across, and the number of headings under it."""

    title: str
    subtitle: str
    groups: Sequence[tuple[str, int]]
    headings: Sequence[ColumnHeading]
    rows: Sequence[Sequence[str]]
    total: Sequence[str] | None
    paging: Window
    chart: bytes | None
    notes: Sequence[str]
    command: str
    python: str


class RowSample(NamedTuple):
    """Each cell is a value and its label."""

    columns: Sequence[Field]
    cells: Sequence[Sequence[tuple[str, str]]]
    paging: Window


class PageAnswer(NamedTuple):
    """`problem` is why there is no result."""

    form: QuestionForm
    choices: Mapping[str, Choices]
    result: ShownTable | RowSample | bytes | None = None
    problem: str = ""
