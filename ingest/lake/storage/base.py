"""What a lake needs of the place that holds it."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Final, NamedTuple, Protocol, TypeVar

from ingest.core.errors import ConflictError, TransientError

# What a write may expect to find, other than one token.
ABSENT: Final = ""
ANYTHING: Final = "*"

CHUNK = 1 << 20
MOST_RACES = 20

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")


class Stored(NamedTuple):
    """An object as listed. `token` changes whenever the object is replaced by other bytes."""

    key: str
    size: int
    token: str
    modified: float


class GoneError(TransientError):
    """The object is not there."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is missing from the lake.")


class Store(Protocol):
    """Whole objects by key. An unmet expectation raises ConflictError and changes nothing.

    Refused access raises UsageError, and anything that may pass raises TransientError.
    """

    location: str
    parallelism: int

    def check(self) -> None:
        """Prove that writes work and that expectations are enforced."""

    def objects(self, folder: str) -> Iterator[Stored]:
        """Everything under a prefix that is empty or ends in '/', in no order."""

    def folders(self, folder: str) -> list[str]: ...

    def stat(self, key: str) -> Stored | None: ...

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        """A small object, or the `last` bytes of any, and the object they came from."""

    def read_listed(self, stored: Stored) -> tuple[bytes, Stored] | None:
        """As `read`, but with no request if this process has put that very object."""

    def read_range(self, key: str, start: int, size: int) -> tuple[bytes, Stored] | None:
        """Part of an object, and the object it came from. None if it is gone or ends sooner."""

    def chunks(self, key: str) -> Iterator[bytes]:
        """Raises GoneError if there is no such object."""

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        """Replace the object in one step, and return its token. `writer` is for `abandon`."""

    def copy(
        self, source: Stored, key: str, expect: str, *, local: Path | None = None, writer: str = ""
    ) -> None:
        """Replace the object in one step with a copy of `source`, if that is still as seen.

        `local` is a file with the same bytes, for a store that would have to fetch them.
        """

    def delete(self, key: str, expect: str) -> None:
        """An object that is already gone is no conflict."""

    def abandon(self, writer: str) -> None:
        """Remove the unfinished puts of a writer that died."""

    def sweep(self, before: datetime, dry_run: bool = False, spare: Collection[str] = ()) -> int:
        """Remove the unfinished puts of all dead writers, and count them.

        Where life cannot be told, a put that began before `before` counts as dead. Puts into
        the folders of `spare` are left alone.
        """


def check_expected(key: str, found: Stored | None, expect: str) -> None:
    if expect not in (ANYTHING, found.token if found else ABSENT):
        raise ConflictError(f"{key} was changed by another writer.")


def despite_races(
    name: str, attempt: Callable[[], Result], lost: tuple[type[Exception], ...] = (ConflictError,)
) -> Result:
    """Try again whenever another writer came first."""
    for _ in range(MOST_RACES):
        with suppress(*lost):
            return attempt()
    raise TransientError(f"{name} keeps being changed by other writers.")


def hash_chunks(chunks: Iterable[bytes]) -> tuple[str, int]:
    """The SHA-256 and the size."""
    sha256, size = hashlib.sha256(), 0
    for chunk in chunks:
        sha256.update(chunk)
        size += len(chunk)
    return sha256.hexdigest(), size


def hash_file(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def each(store: Store, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order, with as many requests in flight as suit the store."""
    items = list(items)
    if store.parallelism == 1 or len(items) < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(store.parallelism)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def together(
    store: Store, first: Callable[[], Result], second: Callable[[], Other]
) -> tuple[Result, Other]:
    """Do two things at once, to spare a round trip. A store that has none does them in order."""
    if store.parallelism == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        beside = pool.submit(second)
        return first(), beside.result()
