"""What is asked of a dataset, as a plain value. Imports neither DuckDB nor pyarrow."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ingest.analysis.messages import Language, RefusalError
from ingest.core.text import shell_line
from ingest.core.value import Value

_PER_BIRTHS = 1000


def _names(value: object) -> object:
    parts = value.split(",") if isinstance(value, str) else value or ()
    if not isinstance(parts, list | tuple):
        return parts
    return [part.strip() if isinstance(part, str) else part for part in parts if part != ""]


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Question(Value):
    """The options of `ingest tabulate`. A list of names may be one text with commas."""

    model_config = ConfigDict(extra="forbid")

    by: Names = ()
    across: str | None = None
    where: str | None = None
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
        return [self.where] if self.where and self.where.strip() else []

    def command(self, *target: str) -> str:
        """The same question for a shell. `target` is a source, or a lake and a dataset."""
        words = ["ingest", "tabulate", *target]
        for name, value in self._options().items():
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(",".join(value) if isinstance(value, list) else str(value))
        return shell_line(words)

    def python(self, *target: str) -> str:
        options = [f"{name}={value!r}" for name, value in self._options().items()]
        start = f"ingest.Lake({target[0]!r})" if len(target) > 1 else "ingest"
        return f"{start}.tabulate({', '.join([repr(target[-1]), *options])})"

    def _options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
