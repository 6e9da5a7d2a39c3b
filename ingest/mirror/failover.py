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
    return JobClient(runtime.client_under(policy))


class Failover:
    """A copy that has what the origin listed is taken at once. Any other is the last resort."""

    def __init__(self, task: UnitTask) -> None:
        self._task = task
        self._client = _job_client(
            task.runtime, task.message.ticket.job, task.runtime.policy(task.request)
        )
        self._origin = origin_of(task.unit.files[0].url)
        self._is_origins_listing = task.unit.is_confirmed or not task.unit.fallback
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
                self._give_up_on_origin()
        elif not is_last:
            raise error
        elif isinstance(error, TransientError) and not self._task.unit.fallback:
            # It may take connections and then stall. Spare the other units the same retries.
            self._client.silent[self._origin] = error
        if unit := self._at_a_copy(is_last_resort=is_last):
            return self._task.replan(unit)
        if is_last and isinstance(error, UnreachableError):
            # As it is, it would fail the waiting units too, which the copies may have.
            raise TransientError(f"{error} {_NO_COPY}") from None
        raise error

    def _give_up_on_origin(self) -> None:
        """A copy that was silent meanwhile gets one more try, since nothing else is left."""
        if self._origin not in self._client.given_up:
            self._client.given_up.add(self._origin)
            for fallback in self._fallbacks:
                self._client.silent.pop(origin_of(fallback), None)

    def _at_a_copy(self, is_last_resort: bool) -> Unit | None:
        task, other = self._task, None
        state = task.runtime.lake_writer(task.request.to).observe(task.unit).standing
        options = review_terms(task.unit, task.request).options
        for unit in filter(None, map(self._listed_at, self._fallbacks)):
            if state and not copies.is_worth_fetching(unit, state, options, task.work.force):
                continue
            if unit.is_confirmed or not self._is_origins_listing:
                return unit
            other = other or unit
        if other and is_last_resort and not (state and state.published):
            return replace(other, findings=(*other.findings, copies.unlike_origin(other)))
        return None

    def _listed_at(self, fallback: str) -> Unit | None:
        task, client = self._task, self._client
        with suppress(TransientError, PermanentError):
            settings, restricted = task.runtime.settings, task.request.restricted
            unit = relist_at(fallback, task.unit, client, settings, restricted)
            if unit and not unit.hold:
                files = tuple(client.stat(one) if one.size is None else one for one in unit.files)
                is_alike = copies.have_same_sizes(files, task.unit.files)
                return replace(
                    unit,
                    files=files,
                    is_confirmed=is_alike and self._is_origins_listing,
                    options=task.unit.options,
                )
        return None
