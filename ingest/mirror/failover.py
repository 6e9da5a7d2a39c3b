"""Taking a unit to a copy of its origin, when its server stops answering in the middle of a job.

All its parts are then fetched again, so that they come from one server.
"""

from contextlib import suppress
from functools import lru_cache

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.model import AddressPolicy, Unit
from ingest.core.urls import origin_of
from ingest.core.value import replace
from ingest.mirror import copies
from ingest.mirror.change_detection import review_terms
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.unit_task import UnitTask
from ingest.sources.registry import fallbacks_after, relist_at
from ingest.transfer.job_client import JobClient

_NO_COPY = "No copy has the version that it listed."


@lru_cache(maxsize=8)
def _job_client(runtime: Runtime, job: str, policy: AddressPolicy) -> JobClient:
    """What one unit learns of the servers serves the others of its job."""
    return JobClient(runtime.network.client(policy))


class Failover:
    """A copy that has what the origin listed is taken at once. Any other is the last resort."""

    def __init__(self, task: UnitTask) -> None:
        self._task = task
        self._client = _job_client(
            task.runtime, task.message.ticket.job, task.runtime.policy(task.request)
        )
        self._origin = origin_of(task.unit.files[0].url)
        settings = task.runtime.settings
        self._fallbacks = () if task.work.rebuilding else fallbacks_after(task.unit, settings)

    def skip_silent_server(self) -> str | None:
        """Before an attempt. None if the attempt is to be made."""
        if not (self._fallbacks and (error := self._client.silent.get(self._origin))):
            return None
        is_given_up = self._origin in self._client.given_up
        if unit := self._at_a_copy(is_last_resort=is_given_up):
            return self._task.replan(unit)
        if is_given_up:
            raise PermanentError(f"Not tried, since its host is down: {error} {_NO_COPY}")
        return None

    def recover(self, error: TransientError | PermanentError, retry_state: RetryState) -> str:
        """After a failed attempt. It raises unless a copy takes over."""
        is_answer = isinstance(error, PermanentError) and not self._task.unit.fallback
        if is_answer or not self._fallbacks:
            raise error
        is_last = retry_state.delay_after(error) is None
        if isinstance(error, UnreachableError):
            self._client.silent[self._origin] = error
            if is_last:
                self._client.given_up.add(self._origin)
        elif not is_last:
            raise error
        if unit := self._at_a_copy(is_last_resort=is_last):
            return self._task.replan(unit)
        if is_last and isinstance(error, UnreachableError):
            # As it is, it would fail the waiting units too, which the copies may have.
            raise TransientError(f"{error} {_NO_COPY}") from None
        raise error

    def _at_a_copy(self, is_last_resort: bool) -> Unit | None:
        task, unconfirmed = self._task, None
        state = task.runtime.lake_writer(task.request.to).observe(task.unit).standing
        options = review_terms(task.unit, task.request).options
        is_origins_word = task.unit.is_confirmed or not task.unit.fallback
        for unit in filter(None, map(self._listed_at, self._fallbacks)):
            if state and not copies.is_worth_fetching(unit, state, options, task.work.force):
                continue
            if unit.is_confirmed or not is_origins_word:
                return unit
            unconfirmed = unconfirmed or unit
        return unconfirmed if is_last_resort else None

    def _listed_at(self, fallback: str) -> Unit | None:
        task, client = self._task, self._client
        if origin_of(fallback) in client.silent:
            return None
        with suppress(TransientError, PermanentError):
            settings, restricted = task.runtime.settings, task.request.restricted
            unit = relist_at(fallback, task.unit, client, settings, restricted)
            if unit and not unit.hold:
                sized = [client.stat(file) if file.size is None else file for file in unit.files]
                is_confirmed = copies.have_same_sizes(sized, task.unit.files) and (
                    task.unit.is_confirmed or not task.unit.fallback
                )
                options = task.unit.options
                return replace(unit, files=tuple(sized), is_confirmed=is_confirmed, options=options)
        return None
