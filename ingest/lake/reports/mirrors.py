"""Each mirror's runs, pushes and newest data. The lake keeps them, so no service need be asked."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from humanize import precisedelta
from pydantic import Field, ValidationError, computed_field

from ingest.core.errors import PermanentError
from ingest.core.findings import Finding
from ingest.core.model import same_bytes
from ingest.core.text import safe_name
from ingest.core.value import Value, replace
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, Store, despite_races

_RECORDS = f"{object_keys.METADATA_PREFIX}mirrors/"
_GRACE = timedelta(minutes=5)


class Run(Value):
    """A job that has ended. `error` is its first failure, apart from holds and pushes."""

    job: str
    state: str
    started: datetime
    finished: datetime
    counts: dict[str, int] = Field(default_factory=dict)
    error: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def seconds(self) -> float:
        return (self.finished - self.started).total_seconds()


class PushRecord(Value):
    """One dataset and one target. `error` and `behind_since` stay until a push works."""

    entry: int
    target: str
    dataset: str | None
    table: str | None = None
    state: str
    job: str
    job_started: datetime
    last_success: datetime | None = None
    behind_since: datetime | None = None
    error: str | None = None


class MirrorRecord(Value):
    """A mirror that has brought no data yet ages from its `first_run`.

    Only a live service moves `next_run` on. A mirror is `removed` once it leaves the config.
    """

    mirror: str
    first_run: datetime
    datasets: tuple[str, ...] = ()
    newest_data: datetime | None = None
    max_age: timedelta | None = None
    schedule: str | None = None
    timezone: str = "UTC"
    next_run: datetime | None = None
    catch_up_at: datetime | None = None
    paused: bool = False
    removed: bool = False
    last_run: Run | None = None
    last_success: datetime | None = None
    pushes: tuple[PushRecord, ...] = ()

    def with_data(self, units: Iterable[Manifest]) -> Self:
        moments = [self.newest_data, *(_arrival(unit) for unit in units if unit.current)]
        return replace(self, newest_data=max(filter(None, moments), default=None))

    def alarm(self) -> str | None:
        """What to tell the user, if the mirror is older than its `max_age`."""
        return next((each.text for each in self.troubles() if each.code == "stale"), None)

    def troubles(self) -> Iterator[Finding]:
        if self.removed:
            return
        now, name = datetime.now(UTC), self.mirror
        if self.next_run and not self.paused and now - self.next_run >= _GRACE:
            yield self._trouble(
                "late",
                f"The mirror {name} was due at {_minute(self.next_run)}, and has not run.",
                "Check that Redis, beat and a worker are running.",
            )
        if self.last_run and self.last_run.error:
            again = self.catch_up_at and f"It runs again by itself at {_minute(self.catch_up_at)}."
            yield self._trouble(
                "run-failed",
                f"The last run of {name} failed: {self.last_run.error}",
                again or f"When the cause is gone, run `ingest mirrors run {name}`.",
            )
        for push in self.pushes:
            if push.error and push.behind_since:
                yield self._trouble(
                    "push-failed",
                    f"The push of {name} to {push.target} is behind the lake since "
                    f"{_minute(push.behind_since)}: {push.error}",
                    "The next push that works sends all that the target lacks.",
                )
        since = self.newest_data or self.first_run
        if self.max_age is not None and not self.paused and now - since > self.max_age:
            yield self._trouble(
                "stale",
                f"The mirror {name} has had no new data since {_minute(since)}, and its max_age "
                f"is {precisedelta(self.max_age, suppress=['months', 'years'])}.",
                "Check that it runs, and that its origin still publishes at the same address.",
            )

    def _trouble(
        self, code: Literal["late", "run-failed", "push-failed", "stale"], cause: str, remedy: str
    ) -> Finding:
        return Finding(level="doubt", code=code, subject=self.mirror, cause=cause, remedy=remedy)


def blank(mirror: str) -> MirrorRecord:
    return MirrorRecord(mirror=mirror, first_run=datetime.now(UTC))


def load(store: Store, mirror: str) -> MirrorRecord | None:
    return _read(store, _key(mirror))


def load_all(store: Store) -> list[MirrorRecord]:
    keys = sorted(stored.key for stored in store.objects(_RECORDS))
    return [record for key in keys if (record := _read(store, key))]


def save(store: Store, record: MirrorRecord, expect: str = ANYTHING) -> None:
    store.put(_key(record.mirror), record.model_dump_json().encode(), expect)


def update(
    store: Store, mirror: str, change: Callable[[MirrorRecord], MirrorRecord]
) -> MirrorRecord:
    """`change` is called again if another writer came first. A damaged record starts anew."""

    def attempt() -> MirrorRecord:
        found, stored = store.read(_key(mirror)), None
        with suppress(ValidationError):
            stored = MirrorRecord.model_validate_json(found[0]) if found else None
        record = change(stored or blank(mirror))
        if record != stored:
            save(store, record, found[1].token if found else ABSENT)
        return record

    return despite_races(_key(mirror), attempt)


def _minute(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _arrival(unit: Manifest) -> datetime:
    """When the unit's last bytes came. A rebuild or a forced run brings nothing new."""
    first = unit.versions[-1]
    for earlier in reversed(unit.versions):
        if not same_bytes(earlier.files, first.files):
            break
        first = earlier
    return first.published_at


def _key(mirror: str) -> str:
    return f"{_RECORDS}{safe_name(mirror)}-{object_keys.digest(mirror)[:8]}.json"


def _read(store: Store, key: str) -> MirrorRecord | None:
    found = store.read(key)
    try:
        return MirrorRecord.model_validate_json(found[0]) if found else None
    except ValidationError:
        raise PermanentError(f"{key} is damaged. Run its mirror, which writes it again.") from None
