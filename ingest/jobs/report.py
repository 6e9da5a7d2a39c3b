"""What a job tells its user."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ingest.value import Value

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome = Literal["published", "unchanged", "skipped", "held", "failed", "planned"]
FileState = Literal["queued", "downloading", "retrying", "converting", "cancelled"] | Outcome

COUNTED = ("published", "unchanged", "skipped", "held", "failed")
OUTCOMES = (*COUNTED, "planned")


class FileReport(Value):
    """One file of the origin. `attempt_errors` says why each earlier try failed."""

    source: str
    state: FileState = "queued"
    attempts: int = 0
    sha256: str | None = None
    bytes: int | None = None
    rows: int | None = None
    outputs: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    error: str | None = None
    attempt_errors: list[str] = Field(default_factory=list)


class JobReport(Value):
    """`files` may be one page of `total_files`. `misconfigured` blames a setting, not a file."""

    job: str
    state: JobState
    counts: dict[str, int] = Field(default_factory=lambda: dict.fromkeys(COUNTED, 0))
    files: list[FileReport] = Field(default_factory=list)
    total_files: int = 0
    sources: list[str] = Field(default_factory=list)
    to: str | None = None
    mirror: str | None = None
    created_at: datetime | None = None
    finished_at: datetime | None = None
    warnings: list[str] = Field(default_factory=list)
    error: str | None = None
    misconfigured: bool = False

    @property
    def done(self) -> bool:
        return self.state not in ("queued", "running")

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Activity(Value):
    """A unit that some host is working on now."""

    name: str
    stage: Literal["downloading", "retrying", "converting"]
    host: str
    received: int
    size: int | None
