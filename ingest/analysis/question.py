"""What is asked of a dataset, as a plain value. Imports neither DuckDB nor pyarrow."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ingest.analysis.messages import Language, RefusalError
from ingest.core.value import Value
from ingest.lake.query.duckdb_view import identifier, literal

Operator = Literal[
    "in", "not_in", "between", "at_least", "at_most", "starts_with", "is_null", "not_null"
]

# The SQL, and the number of values that it takes. None is one or more.
_OPERATORS: dict[Operator, tuple[str, int | None]] = {
    "in": ("{column} IN ({all})", None),
    "not_in": ("({column} NOT IN ({all}) OR {column} IS NULL)", None),
    "between": ("{column} BETWEEN {0} AND {1}", 2),
    "at_least": ("{column} >= {0}", 1),
    "at_most": ("{column} <= {0}", 1),
    "starts_with": ("starts_with({column}::VARCHAR, {0})", 1),
    "is_null": ("{column} IS NULL", 0),
    "not_null": ("{column} IS NOT NULL", 0),
}
_PER_BIRTHS = 1000


def _names(value: object) -> object:
    parts = value.split(",") if isinstance(value, str) else value or ()
    if not isinstance(parts, list | tuple):
        return parts
    return [part.strip() if isinstance(part, str) else part for part in parts if part != ""]


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Filter(Value):
    """A condition that needs no SQL. DuckDB reads each value as the column's type."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    column: str
    operator: Operator = "in"
    values: tuple[str, ...] = ()

    @property
    def sql(self) -> str:
        template, wanted = _OPERATORS[self.operator]
        if len(self.values) != wanted if wanted is not None else not self.values:
            raise RefusalError("filter-values", column=self.column, operator=self.operator)
        values = [literal(value) for value in self.values]
        return template.format(*values, column=identifier(self.column), all=", ".join(values))


class Question(Value):
    """The options of `ingest tabulate`. A list of names may be one text with commas."""

    model_config = ConfigDict(extra="forbid")

    by: Names = ()
    across: str | None = None
    where: str | None = None
    filters: tuple[Filter, ...] = ()
    measure: Names = ("count",)
    rate: int | None = Field(None, gt=0, le=10**9)
    per: str | None = None
    standard: str | None = None
    top: int | None = Field(None, gt=0, le=10**9)
    all_records: bool = False
    event_columns: Names = ()
    language: Language = "en"

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Raises RefusalError, where the constructor would raise pydantic's error."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            refusal = RefusalError("bad-option", option=str(first["loc"][0]), cause=first["msg"])
        except RefusalError as error:
            refusal = error
        refusal.language = "pt" if options.get("language") == "pt" else "en"
        raise refusal

    @model_validator(mode="after")
    def _check(self) -> Self:
        for text in self.measure:
            if not re.fullmatch(r"count|(sum|mean):.+", text):
                raise RefusalError("bad-measure", measure=text)
        if len(self.measures) < len(self.measure):
            raise RefusalError("measure-twice")
        if self.standard and not re.fullmatch(r"who|brazil-[0-9]{4}", self.standard):
            raise RefusalError("bad-standard", standard=self.standard)
        if self.standard and (self.per or not self.rate):
            raise RefusalError("standard-needs-rate")
        if self.scale and self.measures.keys() != {"count"}:
            raise RefusalError("rate-of-sum")
        return self

    @property
    def measures(self) -> dict[str, str]:
        """The column of each kind of measure. A count has none."""
        parts = (text.partition(":") for text in self.measure or ("count",))
        return {kind: column.strip() for kind, _, column in parts}

    @property
    def scale(self) -> int | None:
        """The N of "for each N", if a rate is asked."""
        return self.rate or (_PER_BIRTHS if self.per else None)

    @property
    def conditions(self) -> list[str]:
        written = [self.where] if self.where and self.where.strip() else []
        return [*written, *(one.sql for one in self.filters)]

    def command(self, *target: str) -> str:
        """The same question for a shell. `target` is a source, or a lake and a dataset."""
        words = ["ingest", "tabulate", *target]
        for name, value in self._options().items():
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(",".join(value) if isinstance(value, list) else str(value))
        return " ".join(map(_quoted, words))

    def python(self, *target: str) -> str:
        options = [f"{name}={value!r}" for name, value in self._options().items()]
        start = f"ingest.Lake({target[0]!r})" if len(target) > 1 else "ingest"
        return f"{start}.tabulate({', '.join([repr(target[-1]), *options])})"

    def _options(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", exclude_defaults=True, exclude={"filters"})
        if self.filters:
            first, *others = self.conditions
            options["where"] = " AND ".join([f"({first})" if self.where else first, *others])
        return options


def _quoted(word: str) -> str:
    """Double quotes keep SQL's own quotes readable, where a shell would expand nothing in them."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)
