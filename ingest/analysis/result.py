"""A table with its notes and sources, and the forms in which it can be handed on."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb
import pyarrow as pa

from ingest.analysis.columns import Role
from ingest.analysis.messages import Sentence, heading, message, number
from ingest.analysis.question import Question
from ingest.core.errors import UsageError
from ingest.lake.storage.location import is_within

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A chart, and --top, go by the last of these that a table has.
MEASURES = ("count", "sum", "mean", "rate", "standardised")
VALUES = (
    *("count", "sum", "mean", "population"),
    *(name + ending for name in ("rate", "standardised") for ending in ("", "_low", "_high")),
    "marks",
)
FORMATS = ("xlsx", "csv", "parquet", "json", "png", "svg", "html")


class Dimension(NamedTuple):
    """`name` and `label` are columns of the result."""

    name: str
    label: str | None
    heading: str
    role: Role


@dataclass(frozen=True, repr=False)
class Tabulation:
    """`parts` are the cells, the total of each row, that of each column, and the total of all.

    `target` is the source, or the lake and the dataset.
    """

    question: Question
    dimensions: Sequence[Dimension]
    parts: Sequence[pa.Table]
    counts: str
    files: Sentence
    own_notes: Sequence[str]
    sources: list[dict[str, object]]
    sql: str
    target: tuple[str, ...]
    lake: str

    @cached_property
    def table(self) -> pa.Table:
        """The rows, with no totals. It has `marks` only if a row has one."""
        cells = self.parts[0]
        return cells.drop_columns("marks") if cells["marks"].null_count == len(cells) else cells

    @property
    def rows(self) -> list[dict[str, Any]]:
        return self.table.to_pylist()

    @property
    def total(self) -> dict[str, Any]:
        return self.parts[-1].to_pylist()[0]

    @cached_property
    def notes(self) -> list[str]:
        """The files, the definitions, what was left out, and the meaning of each mark."""
        language = self.question.language
        marks = (text for part in self.parts for text in part["marks"].unique().to_pylist())
        used = sorted({mark for text in marks if text for mark in text.split(",")})
        meanings = (message(f"mark-{one}", mark=heading(one, language)) for one in used)
        return [
            self.files.text(language),
            *self.own_notes,
            *(one.text(language) for one in meanings),
        ]

    @property
    def measure(self) -> str:
        return next(name for name in reversed(MEASURES) if name in self.table.column_names)

    @property
    def title(self) -> str:
        language, what = self.question.language, self.heading(self.measure)
        if self.question.scale:
            what = f"{heading(self.counts, language)}: {what[0].lower()}{what[1:]}"
        by = [
            one.heading if one.heading == one.name else one.heading[0].lower() + one.heading[1:]
            for one in self.dimensions
        ]
        return message("title", what=what, by=by).text(language) if by else what

    @property
    def subtitle(self) -> str:
        scope = message("scope", **self.files.values).text(self.question.language)
        return " · ".join([scope, *self.question.conditions])

    @property
    def command(self) -> str:
        return self.question.command(*self.target)

    @property
    def python(self) -> str:
        return self.question.python(*self.target)

    def heading(self, value: str) -> str:
        """Of one of `VALUES`, with its unit."""
        question = self.question
        if value == "count":
            return heading(self.counts, question.language)
        if value == "population" and question.per:
            is_births = "sinasc/" in question.per
            return heading("births", question.language) if is_births else question.per
        if value == "rate" and question.per:
            value = "rate-per-births" if "sinasc/" in question.per else "rate-per-rows"
        scale = number(question.scale or 0, question.language)
        column = question.measures.get(value, "")
        return heading(value, question.language).format(
            scale=scale, column=column, per=question.per
        )

    def df(self) -> Any:
        """A pandas DataFrame."""
        return duckdb.connect().from_arrow(self.table).df()

    def pl(self) -> Any:
        """A polars DataFrame."""
        return duckdb.connect().from_arrow(self.table).pl()

    def chart(self) -> "Figure":
        """Lines, bars, an epidemic curve or an age pyramid, as the columns suggest."""
        from ingest.analysis import charts

        return charts.draw(self)

    def svg(self, with_notes: bool = False) -> str:
        """The chart as an element to put in a page. It has no script and no style sheet."""
        from ingest.analysis import charts

        return charts.as_svg(charts.draw(self, with_notes))

    def to_bytes(self, format: str) -> bytes:
        """`format` is one of `FORMATS`."""
        from ingest.analysis import files

        return files.render(self, format)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The ending chooses the format. The file appears whole or not at all."""
        path = Path(path)
        check_target(path)
        if is_within(str(path), self.lake):
            raise UsageError(f"{path} is inside the lake, where a glob would count it as data.")
        content = self.to_bytes(path.suffix[1:].lower())
        partial = path.absolute().with_name(f".{secrets.token_hex(4)}.part")
        try:
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
        finally:
            partial.unlink(missing_ok=True)

    def __repr__(self) -> str:
        from ingest.analysis import page

        return "\n".join([*page.as_text(self, page.ROWS_SHOWN), "", *self.notes])

    def _repr_html_(self) -> str:
        from ingest.analysis import page

        return page.as_html(self, page.ROWS_SHOWN)


def check_target(path: Path) -> None:
    if path.suffix[1:].lower() not in FORMATS:
        raise UsageError(f"{path} must end in one of {', '.join(f'.{one}' for one in FORMATS)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}. Name a file in a folder that exists.")
