"""The pages /explore and /rows."""

import base64
from typing import Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from ingest.core.text import safe_name
from ingest.sources.search import search
from ingest.web import links
from ingest.web.api import Offset
from ingest.web.coverage_cache import is_code_table
from ingest.web.credentials import VISITOR
from ingest.web.dashboard.datasets import no_such_dataset
from ingest.web.dashboard.status import read_status
from ingest.web.explore.address import MOST_BY, Address
from ingest.web.explore.answer import ShownTable, Task, Wanted
from ingest.web.lake_api import lake_errors
from ingest.web.language import LANGUAGE
from ingest.web.language import gettext as _
from ingest.web.pages import download, page
from ingest.web.state import Service, Shared

_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

routes = APIRouter()


class AskedDataset(NamedTuple):
    """`dataset` may be DATASET/TABLE. `lake` is in an address only if the name is not enough."""

    dataset: str
    lake: str
    location: str
    beside: list[str]


@routes.get("/explore")
async def explore(
    request: Request,
    service: Shared,
    dataset: str = "",
    format: Literal["", "csv", "xlsx"] = "",
    offset: Offset = 0,
) -> Response:
    if not dataset:
        return await run_in_threadpool(_all_datasets, request, service)
    return await _answer(request, service, format or "table", offset)


@routes.get("/rows")
async def rows(request: Request, service: Shared, offset: Offset = 0) -> Response:
    if not VISITOR.get().is_signed_in:
        return RedirectResponse(links.address("/sign-in", next=links.way_back(request)), 303)
    return await _answer(request, service, "rows", offset)


async def _answer(request: Request, service: Service, wanted: Wanted, offset: int) -> Response:
    query = request.query_params
    address = Address.parse(query)
    place = await run_in_threadpool(_place, service, query.get("dataset", ""), query.get("lake"))
    task = Task(
        place.location,
        place.dataset,
        address,
        wanted,
        offset,
        LANGUAGE.get(),
        service.answerers.limits,
        service.broker.settings.shown_columns,
    )
    with lake_errors():
        answer = await service.answerers.ask(request, task)
    if isinstance(answer.result, bytes):
        name = safe_name("-".join([place.dataset, *address.options.get("by", ())]), "table")
        return download(answer.result, f"{name}.{wanted}", _MEDIA_TYPES[wanted])
    chart = answer.result.chart if isinstance(answer.result, ShownTable) else None
    return await run_in_threadpool(
        page,
        request,
        "rows" if wanted == "rows" else "explore",
        422 if answer.problem else 200,
        place=place,
        here={"dataset": place.dataset, "lake": place.lake},
        address=address,
        answer=answer,
        chart=chart and base64.b64encode(chart).decode(),
        limits=task.limits,
        most_by=MOST_BY,
    )


def _place(service: Service, name: str, lake: str | None) -> AskedDataset:
    """`lake` only chooses among ours: it is never opened on a caller's word."""
    views = read_status(service).lakes
    found = [it for it in views if any(f"{name}/".startswith(f"{one}/") for one in it.datasets)]
    found.sort(key=lambda it: name not in it.datasets)
    if view := next((it for it in found if lake in (None, "", it.location)), None):
        chosen = "" if view is found[0] else view.location
        return AskedDataset(name, chosen, view.location, list(view.datasets))
    if any(it.is_pending for it in views):
        raise HTTPException(503, _("The lake is still being read. Try again in a moment."))
    raise no_such_dataset(name)


def _all_datasets(request: Request, service: Service) -> Response:
    status, is_english = read_status(service), LANGUAGE.get() == "en"
    datasets = [
        (lake, report)
        for lake in status.lakes
        for report, _columns in lake.datasets.values()
        if report.rows and not is_code_table(report)
    ]
    titles = {it.dataset: it.title_en if is_english else it.title_pt for it in search("")}
    return page(request, "explore_start", service=status, datasets=datasets, titles=titles)
