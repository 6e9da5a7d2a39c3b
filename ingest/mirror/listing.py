"""The units that a job's sources offer, with the code tables that those need."""

from collections.abc import Iterator

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.urls import without_signature
from ingest.decoding.catalogue import joined, sources_for
from ingest.mirror.identity import ListedUnit
from ingest.mirror.planning import Plan
from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import Runtime
from ingest.sources.base import NothingListedError, Source
from ingest.sources.registry import parse_source
from ingest.transfer.job_client import JobClient


class JobListing:
    """A source that fails is reported in the plan, unless Celery is to try the listing again.

    `answered` are the sources that were listed to their end, and `options` are each one's own.
    """

    def __init__(
        self, plan: Plan, request: JobRequest, runtime: Runtime, retry_state: RetryState
    ) -> None:
        self.answered: list[Source] = []
        self.options: dict[Source, ConvertOptions | None] = {}
        self._plan, self._request, self._retry_state = plan, request, retry_state
        self._client, self._settings = JobClient(runtime.client(request)), runtime.settings

    def units(self) -> Iterator[ListedUnit]:
        code_tables: dict[str, None] = {}
        for source in map(parse_source, self._request.sources):
            try:
                for unit in source.units(self._client, self._settings, self._request.restricted):
                    if self._request.decoded:
                        code_tables.update(dict.fromkeys(sources_for(unit.id)))
                    self.options.setdefault(source, unit.options)
                    yield ListedUnit(source, unit)
            except (TransientError, PermanentError) as error:
                if self._will_retry(error):
                    raise
                self._plan.report([_failure(source, error)])
                if not isinstance(error, NothingListedError):
                    continue
            self.answered.append(source)
        for source in map(parse_source, joined(code_tables)):
            yield from self._code_tables(source)

    def _code_tables(self, source: Source) -> Iterator[ListedUnit]:
        """The data is published even if the origin lacks these."""
        try:
            for unit in source.units(self._client, self._settings, self._request.restricted):
                yield ListedUnit(source, unit, is_named=False)
        except (TransientError, PermanentError) as error:
            if self._will_retry(error):
                raise
            cause = (
                f"{error} Labels that only it gives are null, unless the lake has an older copy."
            )
            self._plan.findings.append(note("no-code-tables", cause))

    def _will_retry(self, error: Exception) -> bool:
        return self._retry_state.delay_after(error) is not None


def _failure(source: Source, error: Exception) -> FileReport:
    return FileReport(
        source=without_signature(source.uri),
        state="failed",
        error=str(error),
        findings=(doubt("failed", str(error)),),
        transient=isinstance(error, TransientError),
    )
