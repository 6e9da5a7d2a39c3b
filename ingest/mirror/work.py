"""A unit waiting its turn, and the token that lets one host work on it."""

from ingest.core.model import FetchedFile, ReviewTerms, Unit
from ingest.core.options import ConvertOptions
from ingest.core.value import Value


class Rebuilding(Value):
    files: tuple[FetchedFile, ...]
    options: ConvertOptions


class Predecessor(Value):
    """A unit that left the origin. `beside` are other editions of its name that stood beside it."""

    unit_id: str
    listed_as: str | None = None
    beside: tuple[str, ...] = ()


class WorkItem(Value):
    """`entries` are the places of the unit's files in the job's report.

    `planned_commit` is the version that the plan compared with; any other means look again.
    `dropped_columns` are those that the unit's dataset drops, in lower case. The unit's rows are
    compared with those of its `predecessors` and `containers`. The work of `ingest accept` has the
    `terms` of its hold, in place of the job's.
    """

    unit: Unit
    entries: tuple[int, ...]
    planned_commit: str | None = None
    force: bool = False
    replans: int = 0
    dropped_columns: tuple[str, ...] = ()
    rebuilding: Rebuilding | None = None
    predecessors: tuple[Predecessor, ...] = ()
    containers: tuple[str, ...] = ()
    terms: ReviewTerms | None = None


class LeaseToken(Value):
    """`generation` is new each time a unit is handed out, so an old token is refused."""

    job: str
    number: int
    generation: str

    @property
    def tag(self) -> str:
        """Marks the unit's scratch directories. It outlives a generation, as FTP progress does."""
        return f"{self.job}/{self.number}"
