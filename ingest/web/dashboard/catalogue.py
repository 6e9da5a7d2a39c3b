"""Finding a built-in dataset, choosing a part of it, and seeing its size before mirroring it."""

import re
from collections import Counter
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from ingest.core.errors import UsageError
from ingest.mirror.report import JobReport
from ingest.sources.datasus.catalogue import STATES
from ingest.sources.registry import parse_source
from ingest.sources.search import KnownSource, search
from ingest.web import links
from ingest.web.dashboard.forms import Form, once
from ingest.web.dashboard.jobs import show
from ingest.web.language import gettext as _
from ingest.web.pages import page
from ingest.web.state import Service, Shared, Submission

routes = APIRouter()


class SourceForm(NamedTuple):
    """What the form says. No state means all of them, and so does no year."""

    known: KnownSource
    states: list[str]
    first: str
    last: str
    onwards: bool
    decoded: bool

    def source(self) -> str:
        for year in (self.first, self.last):
            if not re.fullmatch(r"([0-9]{4})?", year):
                raise UsageError(
                    _("“%(year)s” is not a year. Write four digits, such as 2024.", year=year)
                )
        if self.first > self.last > "":
            raise UsageError(
                _(
                    "The first year, %(first)s, is after the last, %(last)s.",
                    first=self.first,
                    last=self.last,
                )
            )
        if unknown := [state for state in self.states if state not in STATES]:
            raise UsageError(
                _("“%(state)s” is not a state. Choose among those of the list.", state=unknown[0])
            )
        if self.onwards and self.last:
            raise UsageError(_("Choose a last year or “Onwards”, but not both."))
        last = "" if self.onwards else self.last or self.first
        years = last if self.first == last else f"{self.first}-{last}"
        filters = {"state": ",".join(self.states), "year": years}
        query = "&".join(f"{name}={value}" for name, value in filters.items() if value)
        return parse_source(f"{self.known.source}?{query}".removesuffix("?")).uri


@routes.get("/sources")
def all_sources(request: Request, q: str = "") -> Response:
    return page(request, "sources", q=q, sources=search(q), link=_link)


@routes.get("/sources/{name:path}")
def one_source(request: Request, service: Shared, name: str, plan: str = "") -> Response:
    return _page(request, service, _selection(name, request.query_params), plan)


@routes.post("/sources/{name:path}")
def submit_source(request: Request, service: Shared, name: str, form: Form) -> Response:
    """The origin is listed by a worker, as a dry run: this server connects to no origin."""
    selection, is_plan = _selection(name, form), "dry_run" in form
    options = {"decoded": selection.decoded, "dry_run": is_plan}
    try:
        given = {"sources": [selection.source()], **{key: True for key in options if options[key]}}
        job = service.submit(Submission.model_validate(given), once(form))
    except UsageError as error:
        return _page(request, service, selection, problem=str(error))
    if not is_plan:
        return show(job)
    chosen = {key: form.getlist(key) for key in ("state", "first", "last", "onwards", "decoded")}
    return RedirectResponse(links.source(name, **chosen, plan=job.id) + "#plan", 303)


def _link(known: KnownSource) -> str:
    """The dataset's page, with the search's states and years in its form."""
    name, query = known.source.partition("?")[::2]
    filters = QueryParams(query)
    years = re.split("[-,]", filters.get("year", ""))
    return links.source(
        name,
        state=re.findall(r"\w+", filters.get("state", "")),
        first=years[0],
        last=years[-1],
        onwards="on" if years[1:] and not years[-1] else "",
    )


def _selection(name: str, given: QueryParams) -> SourceForm:
    known = next((each for each in search("") if each.source == name), None)
    if not known:
        raise HTTPException(404, _("The catalogue has no source “%(name)s”.", name=name))
    first, last = (given.get(end, "").strip() for end in ("first", "last"))
    states = given.getlist("state") if "state" in known.filters else []
    return SourceForm(known, states, first, last, "onwards" in given, "decoded" in given)


def _page(
    request: Request, service: Service, selection: SourceForm, plan: str = "", problem: str = ""
) -> Response:
    source = None
    try:
        source = selection.source()
    except UsageError as error:
        problem = str(error)
    job = _plan(service, plan, source) if plan else None
    sizes: Counter[str] = Counter()
    for file in job.files if job else ():
        sizes[file.state] += file.bytes or 0
    return page(
        request,
        "source",
        422 if problem else 200,
        selection=selection,
        source=source,
        problem=problem,
        states=STATES,
        lake=service.lake,
        job=job,
        sizes=sizes,
    )


def _plan(service: Service, id: str, source: str | None) -> JobReport | None:
    """The dry run, with its files once it has ended. None if it was for another choice."""
    handle = service.job(id)
    job = handle.status(limit=0)
    if not job.dry_run or job.sources != [source]:
        return None
    return handle.status() if job.done else job
