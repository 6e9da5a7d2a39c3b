"""What every source is, and what their URIs share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from urllib.parse import parse_qsl

from ingest.core.errors import PermanentError, UsageError
from ingest.core.findings import Finding
from ingest.core.interfaces import OriginClient
from ingest.core.model import Published, RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import suggest
from ingest.sources.matching import StoredUnits


class NothingListedError(PermanentError):
    """The origin answered in full, and has nothing that the source names."""


class Source(ABC):
    """Lists an origin. It never downloads, sleeps or retries. Only `units` has no default.

    An instance serves one listing. The planner calls `units` first, so the other methods may use
    what it saw. The class methods are also called later, by the tasks that fetch a unit.
    """

    # Whether it reads the worker's own disk, which a job from the HTTP API may not do.
    is_local = False
    # Whether `units` listed a copy of the origin, whose gaps do not show that a unit is gone.
    may_lag = False

    def __init__(self, uri: str) -> None:
        """Check the URI, with no request. `self.uri` must mean the same on any worker."""
        self.uri = uri
        # For the job's report. Any method may add to them. A doubt fails the job.
        self.findings: list[Finding] = []

    @abstractmethod
    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        """What the origin offers now, newest first. `restricted` marks a job from the API."""

    def units_at(
        self, fallback: str | None, client: OriginClient, settings: Settings, restricted: bool
    ) -> Iterator[Unit]:
        """What one of `fallbacks` offers or, for None, the origin itself."""
        return self.units(client, settings, restricted)

    def complete_with(self, stored_ids: Collection[str]) -> None:  # noqa: B027
        """If it `may_lag`, it is told which stored units stand in for those that it lacked."""

    def datasets(self) -> Collection[str]:
        """The datasets in which to look for units that have left the origin."""
        return ()

    def covers(self, state: UnitState) -> bool:
        """Whether `units` would list this stored unit, if the origin had it. False if unsure."""
        return False

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """The id of the stored unit that this one continues, or None if it is new."""
        return stored.find(unit.id)

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        """The units to plan, given the lake: one that repeats a stored table gets a `skip`."""
        return units

    @classmethod
    def fallbacks(cls, settings: Settings) -> Sequence[str]:
        """The addresses of the origin's copies, in the order in which to try them."""
        return ()

    @classmethod
    def review(cls, unit: Unit, published: Published) -> Unit:
        """The unit, with `hold` or `skip` set if it should not replace the published version."""
        return unit

    @classmethod
    def secret_headers(
        cls, file: RemoteFile, settings: Settings, restricted: bool
    ) -> Mapping[str, str]:
        """Headers for the file's download. They follow no redirect, and are never stored."""
        return {}


def read_filters(query: str, known: Collection[str], uri: str) -> dict[str, list[str]]:
    """Read `a=1&b=2`. A misspelt filter is refused, since ignoring it would fetch everything."""
    filters: dict[str, list[str]] = {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        if key not in known:
            raise UsageError(
                f"{uri}: unknown filter {key!r}.{suggest(key, known)}"
                f" The filters are {', '.join(known)}."
            )
        if not value.strip():
            raise UsageError(f"{uri}: {key} has no value. Give one, or leave {key} out.")
        filters.setdefault(key, []).append(value.strip())
    return filters
