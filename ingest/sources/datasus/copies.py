"""Listing DATASUS or, when it does not answer, the copies in INGEST_DATASUS_FALLBACKS."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from ingest.core.errors import PermanentError, RefusedError, TransientError, UnreachableError
from ingest.core.findings import doubt, note
from ingest.core.interfaces import AbsentError, OriginClient
from ingest.core.model import Entry, Unit
from ingest.core.settings import Settings
from ingest.core.text import some_of
from ingest.core.urls import canonical, normalise, root_of, scheme_of, without_signatures
from ingest.core.value import replace
from ingest.sources.base import NothingListedError, Source
from ingest.sources.datasus.catalogue import ROOT
from ingest.sources.web.index_reader import IndexReader
from ingest.transfer.job_client import JobClient

_NAMED = 40


class CopiedSource(Source):
    """A source on DATASUS's main server. A subclass writes `offered` in place of `units`."""

    _listed: Sequence[str] = ()

    @abstractmethod
    def offered(self, client: OriginClient, settings: Settings) -> Iterator[Unit]:
        """List the folders under `settings.datasus_url`. The client may take them to a copy."""

    def lacking(self, unit_ids: Collection[str]) -> list[str]:
        """After `offered`: what the source asks for and these units lack, such as `SP 2021`."""
        return []

    @classmethod
    def fallbacks(cls, settings: Settings) -> Sequence[str]:
        return list(_copies(settings))

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        try:
            units = self._at_datasus(client, settings)
        except TransientError as error:
            if isinstance(error, RefusedError) or not self.fallbacks(settings):
                raise
            units = self._at_copies(client, settings, error)
        self._listed = [unit.id for unit in units]
        if not self.may_lag and (names := self.lacking(self._listed)):
            cause = (
                f"DATASUS has no file for {some_of(names, _NAMED)}."
                " Totals over this source will leave them out."
            )
            self.findings.append(note("not-at-origin", cause, subject=self.uri))
        yield from units

    def units_at(
        self, fallback: str | None, client: OriginClient, settings: Settings, restricted: bool
    ) -> Iterator[Unit]:
        if fallback is None:
            yield from self.offered(client, settings)
            return
        address = _copies(settings).get(fallback, fallback)
        copy = CopyClient(client, root_of(settings.datasus_url), address)
        for unit in self.offered(copy, settings):
            files = [replace(file, fallback=fallback) for file in unit.files]
            if len(files) > 1:  # Stamps show whether a part changed while the others came.
                files = [file if file.stamp else client.stat(file) for file in files]
            yield replace(unit, files=tuple(files))

    def complete_with(self, stored_ids: Collection[str]) -> None:
        if names := self.lacking([*self._listed, *stored_ids]):
            cause = (
                f"Neither the copies of DATASUS nor the lake have {some_of(names, _NAMED)}."
                " DATASUS itself may have more, and does not answer."
            )
            remedy = "Run again when it answers, or add --allow listing-incomplete."
            self.findings.append(doubt("listing-incomplete", cause, remedy, self.uri))

    def _at_datasus(self, client: OriginClient, settings: Settings) -> list[Unit]:
        try:
            return list(self.offered(client, settings))
        except TransientError as error:
            if isinstance(error, UnreachableError) or not self.fallbacks(settings):
                raise
        # One broken connection is no reason to settle for a copy.
        return list(self.offered(client, settings))

    def _at_copies(
        self, client: OriginClient, settings: Settings, silence: TransientError
    ) -> list[Unit]:
        """Each unit comes from the first copy that has the whole of it.

        A split month may lack its last part with no sign, so every copy is asked about it.
        """
        units: dict[str, Unit] = {}
        failures = []
        for fallback in self.fallbacks(settings):
            try:
                listed = list(self.units_at(fallback, client, settings, False))
            except NothingListedError:
                failures.append(f"The copy {fallback} has no such file.")
                continue
            except (TransientError, PermanentError) as error:
                failures.append(f"The copy {fallback} failed too: {error}")
                continue
            for unit in listed:
                if unit.id not in units or _is_more_complete(unit, units[unit.id]):
                    units[unit.id] = unit
            is_unsure = any(unit.hold or len(unit.files) > 1 for unit in units.values())
            if not (is_unsure or self.lacking(units)):
                break
        if not units:
            raise type(silence)(" ".join([str(silence), *failures])) from None
        self.may_lag = True
        used = dict.fromkeys(str(unit.files[0].fallback) for unit in units.values())
        cause = (
            f"DATASUS did not answer, so it was listed at the copy {', '.join(used)}. A copy may"
            " lag: the lake keeps what it has, unless the copy's is shown to be newer."
        )
        cause = without_signatures(" ".join([cause, *failures]))
        self.findings.append(note("from-copy", cause, subject=self.uri))
        return list(units.values())


def _copies(settings: Settings) -> dict[str, str]:
    """The address of each copy, by the form of it that may be stored."""
    urls = settings.datasus_fallbacks
    return {normalise(url).rstrip("/"): canonical(url).rstrip("/") for url in urls}


def _is_more_complete(unit: Unit, other: Unit) -> bool:
    if unit.hold or other.hold:
        return not unit.hold
    own, others = ({(file.name.lower(), file.size) for file in u.files} for u in (unit, other))
    return own > others


class CopyClient(JobClient):
    """Lists a copy's folder for each of DATASUS's. Its entries have the copy's own addresses.

    A copy is of the whole server, or of `/dissemin/publicos` alone.
    """

    def __init__(self, client: OriginClient, origin: str, fallback: str) -> None:
        super().__init__(client)
        self._origin, self._fallback = origin, fallback

    def list_folder(self, url: str) -> list[Entry]:
        if url.startswith(f"{self._fallback}/"):
            return self._list(url)
        path = url.removeprefix(self._origin)
        if path.startswith(f"{ROOT}/"):
            with suppress(RefusedError):
                return self._list(self._fallback + path)
        return self._list(self._fallback + path.removeprefix(ROOT))

    def _list(self, url: str) -> list[Entry]:
        if not scheme_of(url).startswith("http"):
            return self._client.list_folder(url)
        return _read_index(self._client, f"{url.rstrip('/')}/")  # type: ignore[arg-type]


@lru_cache(maxsize=4)
def _read_index(client: OriginClient, url: str) -> list[Entry]:
    """Kept by client, since a job that changes over to a copy asks again for each unit."""
    try:
        reply = client.get_page(url)
    except AbsentError as error:
        raise RefusedError(str(error)) from None
    if reply is None:
        raise PermanentError(f"{url} is not a directory index.")
    # A row of an index has no seconds and a rounded size, so it is no stamp.
    return [entry._replace(stamp=None) for entry in IndexReader(client, url, reply, "*", []).top]
