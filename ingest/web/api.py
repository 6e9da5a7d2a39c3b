"""The JSON routes. Their docstrings are what OpenAPI shows."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Header, Path, Query, Response
from prometheus_client import generate_latest
from pydantic import BaseModel

from ingest.mirror.report import JobReport, JobState
from ingest.service.client import Job
from ingest.web.links import address
from ingest.web.metrics import FleetCollector
from ingest.web.state import Shared, Submission

MAX_PAGE = 5000

Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to leave out.")]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE, description="How many to return.")]
JobId = Annotated[str, Path(description="The job's id, or its first 8 characters.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="A repeat of the request with this key returns the first job.",
    ),
]


class Problem(BaseModel):
    """Why a request was refused, and what to do."""

    detail: str


class JobPage(BaseModel):
    """Jobs without their files. `total` counts all pages."""

    jobs: list[JobReport]
    total: int


class Health(BaseModel):
    status: Literal["ok"] = "ok"


_MEANINGS: dict[int | str, str] = {
    401: "The token is missing or wrong.",
    403: "The token can only read, or the request came from a page of another site.",
    404: "There is no such job, mirror or dataset. By default, a job is kept for a week.",
    409: "The job to retry has not ended.",
    413: "The body is over 1 MiB.",
    422: "A source, an option or a parameter is wrong. `detail` says which, and what to do.",
    "4XX": "The request was refused for another reason.",
    503: "Redis does not answer, or the lake cannot be read. Send the request again later.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """These refusals for OpenAPI, with those that any route may give."""
    return {
        status: {"model": Problem, "description": meaning}
        for status, meaning in _MEANINGS.items()
        if status in (*statuses, 401, 403, "4XX", 503)
    }


_TEXT = {"text/plain": {"schema": {"type": "string"}}}

routes = APIRouter(responses=problems())


@routes.post("/v1/jobs", status_code=202, responses=problems(413, 422))
def submit_job(
    service: Shared, submission: Submission, response: Response, key: IdempotencyKey = None
) -> JobReport:
    """Queue a job. `Location` is where to follow it."""
    return accepted(service.submit(submission, key), response)


@routes.get("/v1/jobs", responses=problems(422))
def list_jobs(
    service: Shared,
    response: Response,
    offset: Offset = 0,
    limit: Limit = 50,
    state: Annotated[JobState | None, Query(description="Only jobs in this state.")] = None,
    mirror: Annotated[str | None, Query(description="Only the runs of this mirror.")] = None,
    source: Annotated[
        str | None, Query(description="Only jobs with this text in a source.")
    ] = None,
) -> JobPage:
    """Jobs, newest first. `Link` names the next page, if there is one."""
    jobs, total = service.job_store.recent(offset, limit, state=state, mirror=mirror, source=source)
    _link_next(
        response, "/v1/jobs", offset, limit, total, state=state, mirror=mirror, source=source
    )
    return JobPage(jobs=jobs, total=total)


@routes.get("/v1/jobs/{id}", responses=problems(404, 422))
def get_job(
    service: Shared, id: JobId, response: Response, offset: Offset = 0, limit: Limit = 1000
) -> JobReport:
    """A job with one page of its files. `Link` names the next page, if there is one."""
    report = service.job(id).status(offset, limit)
    _link_next(response, _path_of(id), offset, limit, report.total_files)
    return report


@routes.post("/v1/jobs/{id}/cancel", responses=problems(404))
def cancel_job(service: Shared, id: JobId) -> JobReport:
    """Stop what is not yet published. A job that has ended is left as it is."""
    return service.job(id).cancel()


@routes.post("/v1/jobs/{id}/retry", status_code=202, responses=problems(404, 409, 422))
def retry_job(service: Shared, id: JobId, response: Response) -> JobReport:
    """Queue an ended job's request again, unchanged. Only what it left undone is done."""
    return accepted(service.job(id).retry(), response)


@routes.head("/healthz", include_in_schema=False)
@routes.get("/healthz", openapi_extra={"security": []})
def check_health(service: Shared) -> Health:
    """Whether this server reaches Redis. It needs no token."""
    with service.broker.reachable():
        service.broker.redis.ping()
    return Health()


@routes.get("/metrics", response_class=Response, responses={200: {"content": _TEXT}})
def get_metrics(service: Shared) -> Response:
    """Prometheus metrics of the whole fleet."""
    text = generate_latest(FleetCollector(service))
    return Response(text, media_type="text/plain; version=0.0.4")


def _path_of(job: str) -> str:
    return f"/v1/jobs/{quote(job, safe='')}"


def accepted(job: Job, response: Response) -> JobReport:
    response.headers["Location"] = address(_path_of(job.id))
    return job.status(limit=0)


def _link_next(
    response: Response, path: str, offset: int, limit: int, total: int, **filters: str | None
) -> None:
    if limit and offset + limit < total:
        following = address(path, offset=offset + limit, limit=limit, **filters)
        response.headers["Link"] = f'<{following}>; rel="next"'
