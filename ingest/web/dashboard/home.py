"""The first page, the whole list of what needs attention, and the API's reference."""

from collections import Counter
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from ingest.web.api import Offset
from ingest.web.coverage_cache import is_code_table, is_published
from ingest.web.dashboard.attention import concerns
from ingest.web.dashboard.charts import heat_map
from ingest.web.dashboard.datasets import no_such_dataset
from ingest.web.dashboard.paging import Window
from ingest.web.dashboard.status import read_status
from ingest.web.pages import page
from ingest.web.state import Shared

_MAPS = 4
_PERIODS = 24
_CONCERNS_PER_PAGE = 50

routes = APIRouter()


@routes.get("/")
def home(request: Request, service: Shared) -> Response:
    status = read_status(service)
    gridded = [
        (lake, report)
        for lake in status.lakes
        for report, _columns in lake.datasets.values()
        if report.cells and is_published(report) and not is_code_table(report)
    ]
    gridded.sort(key=lambda pair: pair[1].last_published or datetime.now(UTC), reverse=True)
    shown = sorted(gridded[:_MAPS], key=lambda pair: pair[1].dataset)
    return page(
        request,
        "home",
        200 if status.stats else 503,
        service=status,
        concerns=concerns(status),
        standings=Counter(map(status.standing, status.mirrors)),
        maps=[(lake, each, heat_map(each, _PERIODS)) for lake, each in shown],
    )


@routes.get("/attention")
def attention(
    request: Request, service: Shared, kind: str = "", dataset: str = "", offset: Offset = 0
) -> Response:
    status = read_status(service)
    if dataset and not any(
        it.is_pending or it.error or dataset in it.datasets for it in status.lakes
    ):
        raise no_such_dataset(dataset)
    every = [each for each in concerns(status) if not dataset or each.bears_on(dataset)]
    chosen = [each for each in every if kind in ("", each.kind)]
    paging = Window.at(offset, _CONCERNS_PER_PAGE, len(chosen))
    return page(
        request,
        "attention",
        service=status,
        concerns=chosen[paging.shown],
        counts=Counter(each.kind for each in every for _ in each.subjects),
        kind=kind,
        dataset=dataset,
        paging=paging,
    )


@routes.get("/docs")
def reference(request: Request) -> Response:
    return page(request, "reference", api=request.app.openapi())
