"""What a job tells its user."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, computed_field

from ingest.core.findings import Findings, notes, texts
from ingest.core.text import plural
from ingest.core.value import Value

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome = Literal["published", "unchanged", "skipped", "held", "failed", "planned"]
FileState = Literal["queued", "downloading", "retrying", "converting", "cancelled"] | Outcome
PushState = Literal["queued", "running", "retrying", "succeeded", "held", "failed", "cancelled"]

COUNTED = ("published", "unchanged", "skipped", "held", "failed")
OUTCOMES = (*COUNTED, "planned")


class FileReport(Value):
    """One file of the origin. `attempt_errors` says why each earlier try failed.

    `transient` is set if it failed for a cause that may pass.
    """

    source: str
    state: FileState = "queued"
    attempts: int = 0
    sha256: str | None = None
    bytes: int | None = None
    rows: int | None = None
    outputs: list[str] = Field(default_factory=list)
    findings: Findings = ()
    error: str | None = None
    transient: bool = False
    attempt_errors: list[str] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """The text of its notes. That of its doubts is in `error`."""
        return texts(notes(self.findings))

    def about(self, text: str) -> str:
        """The text, with the file in front unless it names the file already."""
        name = self.source.partition("?")[0].rstrip("/").rpartition("/")[2]
        return text if name and name in text else f"{self.source}: {text}"


class UnitDelta(Value):
    name: str
    kind: Literal["added", "replaced"]
    rows: int
    row_delta: int


class DatasetChange(Value):
    """What a job published in one dataset. `units` are the few that changed most."""

    dataset: str
    added: int
    replaced: int
    row_delta: int
    units: list[UnitDelta]


class PushStatus(Value):
    """One dataset on its way to one target. `entry` is its place among the mirror's pushes.

    `added`, `replaced`, `removed` and `unchanged` count units. `rows` are those it wrote.
    `cause` is the code of its `error`, which stays the same when the words change.
    """

    entry: int
    target: str
    dataset: str | None
    table: str | None = None
    state: PushState = "queued"
    attempts: int = 0
    added: int = 0
    replaced: int = 0
    removed: int = 0
    unchanged: int = 0
    rows: int = 0
    findings: Findings = ()
    error: str | None = None
    cause: str | None = None
    waiting_for: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return texts(notes(self.findings))

    def describe(self) -> str:
        table = f", table {self.table}" if self.table else ""
        outcome = self.error or self.waiting_for or f"{self.state}."
        if self.state == "succeeded":
            outcome = (
                f"{self.added:,} added, {self.replaced:,} replaced, {self.removed:,} removed, "
                f"{self.unchanged:,} unchanged; {plural(self.rows, 'row')} written."
            )
        return f"{self.dataset or 'the mirror'} to {self.target}{table}: {outcome}"


class JobReport(Value):
    """`files` may be one page of `total_files`. `misconfigured` blames a setting, not a file.

    `stale` is the alarm of a mirror whose data is older than its `max_age`.
    `waiting_for` says what a job that has not ended waits for, if it is not working.
    """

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
    findings: Findings = ()
    error: str | None = None
    waiting_for: str | None = None
    misconfigured: bool = False
    changes: list[DatasetChange] = Field(default_factory=list)
    pushes: list[PushStatus] = Field(default_factory=list)
    stale: str | None = None
    retry_of: str | None = None
    retried_by: str | None = None
    dry_run: bool = False
    datasets: list[str] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return texts(self.findings)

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
