"""What the routes share, and the one way in which a caller's request becomes a job."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from fastapi import Depends, Request
from pydantic import ConfigDict, Field

from ingest.core.errors import UsageError
from ingest.core.options import JobOptions
from ingest.core.settings import Settings
from ingest.lake.metadata.nesting import check_place
from ingest.lake.storage.location import is_within, normalise
from ingest.mirror.request import MAX_SOURCES
from ingest.service.client import Job, JobQueue
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.schedules import MirrorState
from ingest.service.jobs.search import full_id
from ingest.service.jobs.stats import FleetStats
from ingest.service.mirrors import Mirrors
from ingest.web.coverage_cache import Lakes, LakeView
from ingest.web.credentials import Credentials
from ingest.web.explore.processes import Answerers
from ingest.web.language import gettext as _

MAX_TEXT = 8192

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


class Submission(JobOptions):
    """What to mirror, and how. The options are those of `ingest submit`."""

    # Any constraint also refuses lone surrogates, which no file name or report could hold.
    model_config = ConfigDict(str_max_length=MAX_TEXT, defer_build=False)

    sources: list[Text] = Field(
        min_length=1,
        max_length=MAX_SOURCES,
        description="URLs, or names such as datasus:sih/rd?state=AC. No local paths.",
        examples=[["datasus:sih/rd?state=AC&year=2024"]],
    )
    to: Text | None = Field(
        default=None, description="Under the lake, or relative to it. Default: the lake."
    )


class Service:
    def __init__(self, settings: Settings, configured: Mapping[str, MirrorState]) -> None:
        self.lake = settings.lake and normalise(settings.lake)
        self.broker = Broker(None, settings)
        self.credentials = Credentials(self.broker)
        self.queue = JobQueue(self.broker)
        self.job_store = self.queue.store
        self.lakes = Lakes()
        self.answerers = Answerers()
        self.configured = configured
        self.mirrors = Mirrors(self.queue, configured)

    def job(self, id: str) -> Job:
        """By its id, or by the short form that the dashboard shows."""
        return self.queue.job(full_id(self.broker, id))

    def lake_locations(self, mirrors: Mapping[str, MirrorState]) -> list[str]:
        theirs = (mirror.request["to"] for mirror in mirrors.values() if mirror.request)
        return list(dict.fromkeys(filter(None, [self.lake, *theirs])))

    def lake_views(self, locations: Iterable[str], stats: FleetStats | None) -> list[LakeView]:
        return self.lakes.views(locations, version_of(stats) if stats else None)

    def own_lake(self) -> str:
        if not self.lake:
            raise UsageError(_("This server has no lake. Start it with INGEST_LAKE set."))
        return self.lake

    def submit(self, submission: Submission, idempotency_key: str | None) -> Job:
        lake = self.own_lake()
        to = submission.to or lake
        if submission.to and "://" not in to and not to.startswith("/"):
            to = f"{lake}/{to}"
        if submission.to and is_within(to, lake):  # The request's check refuses any other.
            check_place(to, outer=lake)
        return self.queue.submit(
            {**submission.model_dump(exclude_unset=True), "to": to, "restricted": True},
            # The prefix keeps a caller from taking the key of a run that beat has yet to make.
            idempotency_key and f"http {idempotency_key}",
        )


def version_of(stats: FleetStats) -> int:
    """A number that changes when a job ends."""
    return sum(count for name, count in stats.totals.items() if name.startswith("jobs:"))


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Shared = Annotated[Service, Depends(_service_of)]
