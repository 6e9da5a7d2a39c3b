"""The dashboard's pages, and the forms that they post."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from ingest.client import Job
from ingest.jobs.report import Outcome
from ingest.jobs.schedules import MirrorState
from ingest.jobs.search import entries_with
from ingest.jobs.stats import FleetStats, read_stats
from ingest.web.api import Offset
from ingest.web.auth import SESSION_COOKIE, SESSION_SECONDS
from ingest.web.coverage_cache import LakeView
from ingest.web.heatmap import heat_map
from ingest.web.pages import page, refusal
from ingest.web.state import Service, Shared, Submission

_JOBS_AT_HOME = 8
_JOBS_PER_PAGE = 50
_FILES_PER_PAGE = 100
_MAPS_AT_HOME = 4
_PERIODS_AT_HOME = 36

routes = APIRouter(include_in_schema=False)


async def _read_form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_read_form)]


@routes.get("/")
def home(request: Request, service: Shared) -> Response:
    jobs, total = service.records.recent(0, _JOBS_AT_HOME)
    stats, mirrors = read_stats(service.broker), service.mirrors().values()
    lakes = _lakes(service, stats, mirrors)
    gridded = [(lake, each) for lake in lakes for each in lake.datasets if each.cells]
    gridded.sort(key=lambda pair: pair[1].last_published or datetime.now(UTC), reverse=True)
    shown = sorted(gridded[:_MAPS_AT_HOME], key=lambda pair: pair[1].dataset)
    return page(
        request,
        "home",
        stats=stats,
        mirrors=mirrors,
        now=datetime.now(UTC),
        jobs=jobs,
        total=total,
        lakes=lakes,
        maps=[(lake, each, heat_map(each, _PERIODS_AT_HOME)) for lake, each in shown],
        nonce=secrets.token_hex(8),
    )


@routes.get("/jobs")
def all_jobs(request: Request, service: Shared, offset: Offset = 0) -> Response:
    jobs, total = service.records.recent(offset, _JOBS_PER_PAGE)
    return page(request, "jobs", jobs=jobs, offset=offset, step=_JOBS_PER_PAGE, total=total)


@routes.get("/jobs/{id}")
def one_job(
    request: Request, service: Shared, id: str, offset: Offset = 0, only: Outcome | None = None
) -> Response:
    job = service.queue.job(id).status(offset, 0 if only else _FILES_PER_PAGE)
    files, total = job.files, job.total_files
    if only:
        entries = islice(entries_with(service.broker, job, only), offset, offset + _FILES_PER_PAGE)
        files = list(service.records.files(id, list(entries)).values())
        total = job.counts.get(only, 0)
    return page(
        request,
        "job",
        job=job,
        activity=service.records.activity(id),
        files=files,
        only=only,
        offset=offset,
        step=_FILES_PER_PAGE,
        total=total,
    )


@routes.get("/datasets/{name:path}")
def one_dataset(request: Request, service: Shared, name: str, lake: str = "") -> Response:
    # `lake` only chooses among ours: it is never opened on a caller's word.
    for view in _lakes(service, read_stats(service.broker), service.mirrors().values()):
        for report in view.datasets:
            if report.dataset == name and lake in ("", view.location):
                return page(request, "dataset", lake=view, report=report, map=heat_map(report))
    raise HTTPException(404, f"No lake of this service has a dataset {name!r}.")


@routes.get("/docs")
def reference(request: Request) -> Response:
    return page(request, "reference", api=request.app.openapi())


@routes.post("/jobs")
def submit(service: Shared, form: Form) -> Response:
    lines = [line.strip() for line in form.get("sources", "").splitlines()]
    given = {name: form[name] for name in ("dataset", "force", "dry_run") if name in form}
    submission = Submission.model_validate({"sources": list(filter(None, lines)), **given})
    # A double click makes one job.
    return _show(service.submit(submission, repr(form) if "nonce" in form else None))


@routes.post("/jobs/{id}/cancel")
def cancel(service: Shared, id: str) -> Response:
    job = service.queue.job(id)
    job.cancel()
    return _show(job)


@routes.post("/jobs/{id}/retry")
def retry(service: Shared, id: str) -> Response:
    return _show(service.queue.job(id).retry())


@routes.post("/mirrors/{name}/run")
def run_mirror(service: Shared, name: str) -> Response:
    mirror = service.mirrors().get(name)
    if not mirror or not mirror.request:
        raise HTTPException(404, f"No config file of this service has a mirror {name!r}.")
    return _show(service.queue.submit(mirror.request))


@routes.post("/sign-in")
def sign_in(request: Request, service: Shared, form: Form) -> Response:
    response = RedirectResponse("/", 303)
    if credentials := service.credentials:
        if not credentials.is_token(form.get("token", "").encode()):
            return refusal(request, 401, "That is not the token.")
        response.set_cookie(
            SESSION_COOKIE,
            credentials.new_session(),
            SESSION_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.headers.get("origin", "").startswith("https:"),
        )
    return response


@routes.post("/sign-out")
def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _show(job: Job) -> Response:
    return RedirectResponse(f"/jobs/{quote(job.id, safe='')}", 303)


def _lakes(service: Service, stats: FleetStats, mirrors: Iterable[MirrorState]) -> list[LakeView]:
    locations = [service.lake, *(mirror.request["to"] for mirror in mirrors if mirror.request)]
    ended = sum(count for name, count in stats.totals.items() if name.startswith("jobs:"))
    return service.lakes.views(dict.fromkeys(filter(None, locations)), ended)
