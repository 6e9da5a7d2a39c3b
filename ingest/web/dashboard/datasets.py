"""A dataset's page. It shows what the lake's records say, and never a row of the data."""

from collections.abc import Iterator
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

from ingest.decoding.descriptions import describe
from ingest.mirror.report import JobReport, PushStatus
from ingest.web.api import Offset
from ingest.web.coverage_cache import LakeView
from ingest.web.dashboard.attention import concerns
from ingest.web.dashboard.charts import heat_map, rows_over_time
from ingest.web.dashboard.paging import Window
from ingest.web.dashboard.status import ServiceStatus, read_status
from ingest.web.pages import page
from ingest.web.state import Shared

_CHANGES_PER_PAGE = 15

routes = APIRouter(include_in_schema=False)


class TargetRow(NamedTuple):
    """`job` is None if no job on record has run the push."""

    mirror: str
    push: PushStatus
    job: JobReport | None


@routes.get("/datasets/{name:path}")
def one_dataset(
    request: Request, service: Shared, name: str, lake: str = "", offset: Offset = 0
) -> Response:
    status = read_status(service)
    # `lake` only chooses among ours: it is never opened on a caller's word.
    views = [view for view in status.lakes if lake in ("", view.location)]
    view = next((view for view in views if name in view.datasets), None)
    if not view:
        if any(view.is_pending for view in status.lakes):
            raise HTTPException(503, "The lake is still being read. Try again in a moment.")
        if error := next((view.error for view in views if view.error), None):
            raise HTTPException(503, error)
        raise HTTPException(404, f"No lake of this service has a dataset {name!r}.")
    report, columns = view.datasets[name]
    return page(
        request,
        "dataset",
        service=status,
        lake=view,
        report=report,
        concerns=[
            each for each in concerns(status) if each.lake == view.location and each.bears_on(name)
        ],
        map=heat_map(report),
        bars=rows_over_time(report),
        columns=[(column, describe(name, column.name)) for column in columns],
        targets=list(_targets(status, view, name)),
        paging=Window.at(offset, _CHANGES_PER_PAGE, len(report.changes)),
    )


def _targets(status: ServiceStatus, lake: LakeView, dataset: str) -> Iterator[TargetRow]:
    filled_by = {record.mirror for record in lake.mirrors if dataset in record.datasets}
    for name, mirror in status.mirrors.items():
        job, request = status.pushed_by.get(name), mirror.request or {}
        if job and job.pushes and job.to == lake.location:
            yield from (
                TargetRow(name, push, job) for push in job.pushes if push.dataset == dataset
            )
        elif request.get("to") == lake.location:
            for entry, push in enumerate(request.get("pushes", ())):
                if push.get("dataset") == dataset or (
                    name in filled_by and not push.get("dataset")
                ):
                    options = push["options"]
                    target, table = options["target"].partition("?")[0], options.get("table")
                    planned = PushStatus(entry=entry, target=target, dataset=dataset, table=table)
                    yield TargetRow(name, planned, None)
