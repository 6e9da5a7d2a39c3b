"""What a job is asked to do. These fields are the keyword arguments of `ingest.sync`."""

from datetime import timedelta
from typing import Any

from pydantic import Field

from ingest.core.options import JobOptions
from ingest.core.value import Value

MAX_SOURCES = 1000


class MirrorPush(Value):
    """`options` are those of a `PushRequest`, with no password in the target.

    `password_file` is the config file that has the password, if one has.
    """

    options: dict[str, Any]
    dataset: str | None = None
    password_file: str | None = None


class JobRequest(JobOptions):
    """`restricted` marks a job of the HTTP API. A `rebuild` reads the lake, not sources.

    A rebuild with `accept` publishes the holds that were marked accepted, and nothing else.
    With `keeps_filters`, a unit that was published with a filter is fetched with that filter.
    """

    sources: tuple[str, ...] = Field(default=(), max_length=MAX_SOURCES)
    to: str
    mirror: str | None = None
    max_age: timedelta | None = None
    pushes: tuple[MirrorPush, ...] = ()
    restricted: bool = False
    rebuild: bool = False
    accept: bool = False
    keeps_filters: bool = False
    retry_of: str | None = None

    def as_kwargs(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
