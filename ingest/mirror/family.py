"""One dataset's listed units, and which of them must be compared with which, in what order."""

from collections.abc import Callable, Collection, Sequence

from ingest.core.errors import IngestError
from ingest.core.interfaces import AbsentError
from ingest.core.model import Unit, UnitState
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports.doubles import file_of
from ingest.mirror.relatives import Editions, Relative, containers
from ingest.mirror.request import JobRequest
from ingest.mirror.runtime import Runtime
from ingest.mirror.work import Predecessor
from ingest.sources.registry import relist

Listed = tuple[Unit, UnitState | None]


class Family:
    def __init__(self, listed: Sequence[Listed] = (), stored: Sequence[Manifest] = ()) -> None:
        data = [unit for unit, _ in listed if not (unit.skip or unit.error)]
        members = (Relative(u.listed_as or u.id, u.partitions, u.files[0]) for u in data)
        first_ids = {unit.listed_as or unit.id: unit.id for unit in data}
        self.containers = {
            first_ids[part]: [first_ids[whole] for whole in wholes]
            for part, wholes in containers(members).items()
        }
        self._states = {unit.id: state for unit, state in listed}
        self._new = [unit for unit in data if not self._commit_of(unit.id)]
        self._stored = [unit for unit in stored if unit.current and unit.current.rows and self._new]
        self._editions = Editions(self._stored)
        self._gone = Editions(())
        self._queued: set[str] = set()

    def find_gone(self, unlisted: Collection[str], has_left: Callable[[Unit], bool]) -> None:
        """The origin is asked only of an edition of a new file that no source of the job covers."""
        gone = {
            old.unit_id: old
            for old in self._stored
            if old.unit_id in unlisted or (old.missing_since and old.unit_id not in self._states)
        }
        asked = {*self._states, *gone}
        # The lake has no secrets, and without its secret a file may seem gone.
        unsigned = (unit for unit in self._new if not unit.files[0].signed_url)
        for old in (old for unit in unsigned for old in self._editions.of(unit)[:1]):
            if old.unit_id not in asked and has_left(old.unit([file_of(old)])):
                gone[old.unit_id] = old
            asked.add(old.unit_id)
        self._gone = Editions(gone.values())

    def predecessors(self, unit: Unit) -> tuple[Predecessor, ...]:
        return tuple(
            Predecessor(
                unit_id=old.unit_id,
                listed_as=old.listed_as,
                beside=tuple(other.unit_id for other in self._editions.beside(old, self._states)),
            )
            for old in self._gone.likeliest_before(unit)
        )

    def commits_around(self, unit: Unit) -> tuple[str, ...] | None:
        """Those of the unit's containers, or None if this job may change one."""
        wholes = self.containers.get(unit.id, ())
        if not self._queued.isdisjoint(wholes):
            return None
        return tuple(sorted(filter(None, map(self._commit_of, wholes))))

    def queue(self, unit: Unit) -> str | None:
        """Returns the id of the unit that it must wait for."""
        self._queued.add(unit.id)
        return next(
            (each for each in self.containers.get(unit.id, ()) if each in self._queued), None
        )

    def _commit_of(self, unit_id: str) -> str | None:
        state = self._states[unit_id]
        return state.published.commit if state and state.published else None


def has_left(unit: Unit, runtime: Runtime, request: JobRequest) -> bool:
    """False if the origin does not say."""
    if request.restricted and unit.source.startswith("file:"):
        return False
    client = runtime.client(request)
    try:
        now = relist(unit, client, runtime.settings, request.restricted)
        if now and now.files[0].stamp is None and not now.files[0].portal:
            client.stat(now.files[0])
    except AbsentError:
        return True
    except IngestError:
        return False
    return now is None
