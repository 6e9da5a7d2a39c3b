"""When each mirror last brought new data. The lake keeps it, so no service is needed to ask."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from humanize import precisedelta
from pydantic import ValidationError

from ingest.core.errors import PermanentError
from ingest.core.model import same_bytes
from ingest.core.text import safe_name
from ingest.core.value import Value, replace
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, Store

_RECORDS = f"{object_keys.METADATA_PREFIX}mirrors/"


class Freshness(Value):
    """A mirror that has brought no data yet ages from its `first_run`."""

    mirror: str
    first_run: datetime
    datasets: tuple[str, ...] = ()
    newest_data: datetime | None = None
    max_age: timedelta | None = None

    def with_data(self, units: Iterable[Manifest]) -> Self:
        moments = [self.newest_data, *(_arrival(unit) for unit in units if unit.current)]
        return replace(self, newest_data=max(filter(None, moments), default=None))

    def alarm(self) -> str | None:
        """What to tell the user, if the mirror is older than its `max_age`."""
        since = self.newest_data or self.first_run
        if self.max_age is None or datetime.now(UTC) - since <= self.max_age:
            return None
        return (
            f"The mirror {self.mirror} has had no new data since {since:%Y-%m-%d %H:%M} UTC, and "
            f"its max_age is {precisedelta(self.max_age, suppress=['months', 'years'])}. Check "
            "that it runs, and that its origin still publishes at the same address."
        )


def load(store: Store, mirror: str) -> Freshness | None:
    with suppress(PermanentError):  # The run that asks is about to write it again.
        return _read(store, _key(mirror))
    return None


def load_all(store: Store) -> list[Freshness]:
    keys = sorted(stored.key for stored in store.objects(_RECORDS))
    return [record for key in keys if (record := _read(store, key))]


def save(store: Store, record: Freshness) -> None:
    store.put(_key(record.mirror), record.model_dump_json().encode(), ANYTHING)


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


def _read(store: Store, key: str) -> Freshness | None:
    found = store.read(key)
    try:
        return Freshness.model_validate_json(found[0]) if found else None
    except ValidationError:
        raise PermanentError(f"{key} is damaged. Run its mirror, which writes it again.") from None
