"""The list of jobs, a job's page, and the buttons that start and stop jobs."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Literal
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from ingest.core.errors import UsageError
from ingest.core.options import JobOptions
from ingest.core.text import fold
from ingest.lake.storage.location import check_dataset
from ingest.mirror.report import FileReport, JobReport, JobState, Outcome
from ingest.mirror.request import MAX_SOURCES
from ingest.service.client import Job
from ingest.service.jobs.search import entries_with
from ingest.sources.registry import parse_source
from ingest.web import links
from ingest.web.api import Offset
from ingest.web.dashboard.forms import Form, once
from ingest.web.dashboard.paging import Window
from ingest.web.language import gettext as _
from ingest.web.language import translated
from ingest.web.pages import page
from ingest.web.state import MAX_TEXT, Service, Shared, Submission

_JOBS_PER_PAGE = 50
_FILES_PER_PAGE = 100
# An address may hold a space or a comma, but not one that another address follows.
_SECOND_SOURCE = re.compile(r"[\s,;](?:[a-z][a-z0-9+]*://|(?:datasus|saude|demas|dadosgov):)", re.I)

FileFilter = Literal["", "cancelled", Outcome]

routes = APIRouter()


@routes.get("/jobs")
def all_jobs(
    request: Request,
    service: Shared,
    offset: Offset = 0,
    state: Literal["", JobState] = "",
    mirror: str = "",
    q: str = "",
) -> Response:
    def read(start: int) -> tuple[list[JobReport], int]:
        recent = partial(service.job_store.recent, state=state or None, mirror=mirror)
        if not (words := fold(unquote(q)).split()):
            return recent(start, _JOBS_PER_PAGE)
        found = [job for job in recent(0, sys.maxsize)[0] if _mentions(job, words)]
        return found[start : start + _JOBS_PER_PAGE], len(found)

    jobs, total = read(offset)
    paging = Window.at(offset, _JOBS_PER_PAGE, total)
    return page(
        request,
        "jobs",
        jobs=jobs if paging.offset == offset else read(paging.offset)[0],
        paging=paging,
        filters={"state": state, "mirror": mirror, "q": q},
        mirrors=sorted({*service.mirrors.states(), mirror} - {""}),
    )


def _mentions(job: JobReport, words: Sequence[str]) -> bool:
    text = fold(" ".join([job.job, job.mirror or "", *job.datasets, *map(unquote, job.sources)]))
    return all(word in text for word in words)


@routes.get("/jobs/new")
def new_job(request: Request) -> Response:
    return page(request, "submit", form={}, problems={})


@routes.get("/jobs/{id}")
def one_job(
    request: Request,
    service: Shared,
    id: str,
    offset: Offset = 0,
    only: FileFilter = "",
    q: str = "",
) -> Response:
    handle = service.job(id)
    job = handle.status(limit=0)
    files, paging = _files(service, job, offset, only, fold(unquote(q.strip())))
    given = service.job_store.request(job.job) if job.created_at else {}
    return page(
        request,
        "job",
        job=job,
        options={name: value for name, value in given.items() if name in JobOptions.model_fields},
        activity=service.job_store.activity(job.job),
        files=files,
        paging=paging,
        filters={"only": only, "q": q},
    )


def _files(
    service: Service, job: JobReport, offset: int, only: FileFilter, text: str
) -> tuple[list[FileReport], Window]:
    if text or only == "cancelled":
        found = [
            file
            for file in service.job_store.report(job.job).files
            if only in ("", file.state) and text in fold(unquote(file.source))
        ]
        paging = Window.at(offset, _FILES_PER_PAGE, len(found))
        return found[paging.shown], paging
    if not only:
        paging = Window.at(offset, _FILES_PER_PAGE, job.total_files)
        return service.job_store.report(job.job, paging.offset, paging.step).files, paging
    paging = Window.at(offset, _FILES_PER_PAGE, job.counts.get(only, 0))
    entries = islice(entries_with(service.broker, job, only), paging.offset, paging.end)
    return list(service.job_store.files(job.job, list(entries)).values()), paging


@routes.post("/jobs")
def submit(request: Request, service: Shared, form: Form) -> Response:
    lines = [line.strip() for line in form.get("sources", "").splitlines()]
    dataset = form.get("dataset", "").strip()
    problems = {
        "sources": list(_wrong_sources(lines)),
        "dataset": list(_wrong_dataset(dataset)),
    }
    if not any(problems.values()):
        given = {"dataset": dataset, "force": "force" in form, "dry_run": "dry_run" in form}
        options = {name: value for name, value in given.items() if value}
        submission = Submission.model_validate({"sources": list(filter(None, lines)), **options})
        try:
            return show(service.submit(submission, once(form)))
        except UsageError as error:
            problems["sources"].append(str(error))
    return page(request, "submit", 422, form=form, problems=problems)


def _wrong_sources(lines: Sequence[str]) -> Iterator[str]:
    count = sum(map(bool, lines))
    if not 0 < count <= MAX_SOURCES:
        yield _(
            "Give at least 1 source and at most %(most)s. The form has %(count)s.",
            most=MAX_SOURCES,
            count=count,
        )
        return
    for number, line in enumerate(lines, 1):
        if line and (reason := _why_no_source(line)):
            yield _(
                "Line %(number)s, “%(line)s”: %(reason)s",
                number=number,
                line=line[:200],
                reason=reason,
            )


def _why_no_source(line: str) -> str | None:
    if len(line) > MAX_TEXT:
        return _(
            "It has more than %(most)s characters. Put each source on a line of its own.",
            most=MAX_TEXT,
        )
    if _SECOND_SOURCE.search(line):
        return _("It has more than one source. Put each source on a line of its own.")
    try:
        if parse_source(line).is_local:
            return _(
                "This is not a URL, or a name such as datasus:sih/rd. Start a web address with "
                "https://. A local path cannot be used here."
            )
    except UsageError as error:
        return translated(str(error))
    return None


def _wrong_dataset(name: str) -> Iterator[str]:
    try:
        if name:
            check_dataset(name)
    except UsageError as error:
        yield str(error)


@routes.post("/jobs/{id}/cancel")
def cancel(service: Shared, id: str) -> Response:
    job = service.job(id)
    job.cancel()
    return show(job)


@routes.post("/jobs/{id}/retry")
def retry(service: Shared, id: str) -> Response:
    job = service.job(id)
    # The first click's job may have ended before the second click arrives.
    return show(job.retry(idempotency_key=f"dashboard retry {job.id}"))


def show(job: Job) -> Response:
    return RedirectResponse(links.job(job.id), 303)
