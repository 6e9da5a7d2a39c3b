"""What a job is asked to do. These fields are the keyword arguments of `ingest.sync`."""

from typing import Any

from pydantic import ConfigDict, Field

from ingest.model import ConvertOptions

MAX_SOURCES = 1000


class JobOptions(ConvertOptions):
    """What a user may choose: the same for `run`, `submit`, a mirror and the HTTP API."""

    model_config = ConfigDict(extra="forbid")

    dataset: str | None = None
    force: bool = False
    accept_shrink: bool = False
    dry_run: bool = False
    max_shrink: float | None = Field(default=None, ge=0, le=1)
    keep_raw: bool = True

    def convert_options(self) -> ConvertOptions:
        return ConvertOptions(**{name: getattr(self, name) for name in ConvertOptions.model_fields})

    def given_convert_options(self) -> dict[str, Any]:
        """Those that were set, even to their default: a rebuild keeps the others as stored."""
        return self.model_dump(include=set(ConvertOptions.model_fields), exclude_unset=True)


class JobRequest(JobOptions):
    """`restricted` marks a job of the HTTP API. A `rebuild` reads the lake, not sources."""

    sources: tuple[str, ...] = Field(default=(), max_length=MAX_SOURCES)
    to: str
    mirror: str | None = None
    restricted: bool = False
    rebuild: bool = False
    retry_of: str | None = None

    def as_kwargs(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
