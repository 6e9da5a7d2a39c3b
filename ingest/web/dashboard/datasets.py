"""A dataset's page. It shows what the lake's records say, and never a row of the data."""

from collections.abc import Iterator
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

from ingest.decoding.descriptions import describe
from ingest.lake.reports.mirrors import PushRecord
from ingest.web.api import Offset
from ingest.web.dashboard.attention import concerns
from ingest.web.dashboard.charts import heat_map, rows_over_time
from ingest.web.dashboard.paging import Window
from ingest.web.dashboard.status import ServiceStatus, read_status
from ingest.web.language import gettext as _
from ingest.web.pages import page
from ingest.web.state import Shared

_CHANGES_PER_PAGE = 15

routes = APIRouter()


class TargetRow(NamedTuple):
    """`record` is None until the first push."""

    mirror: str
    target: str
    table: str | None
    record: PushRecord | None


@routes.get("/datasets/{name:path}")
def one_dataset(
    request: Request, service: Shared, name: str, lake: str = "", offset: Offset = 0
) -> Response:
    status = read_status(service)
    # `lake` only chooses among ours: it is never opened on a caller's word.
    views = [view for view in status.lakes if lake in ("", view.location)]
    view = next((view for view in views if status.shows(view.location, name)), None)
    if not view:
        if status.is_pending:
            raise HTTPException(503, _("The lake is still being read. Try again in a moment."))
        if error := next((view.error for view in views if view.error), None):
            raise HTTPException(503, error)
        raise no_such_dataset(name)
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
        targets=list(_targets(status, view.location, name)),
        paging=Window.at(offset, _CHANGES_PER_PAGE, len(report.changes)),
    )


def no_such_dataset(name: str) -> HTTPException:
    return HTTPException(
        404, _("No such dataset: no lake of this service has %(name)r.", name=name)
    )


def _targets(status: ServiceStatus, lake: str, dataset: str) -> Iterator[TargetRow]:
    for mirror in (each for each in status.mirrors if each.lake == lake):
        done = {push.entry: push for push in mirror.pushes if push.dataset == dataset}
        for entry, push in enumerate((status.states[mirror.name].request or {}).get("pushes", ())):
            if record := done.get(entry):
                yield TargetRow(mirror.name, record.target, record.table, record)
            elif dataset in ([push["dataset"]] if push.get("dataset") else mirror.datasets):
                target, table = push["options"]["target"], push["options"].get("table")
                yield TargetRow(mirror.name, target.partition("?")[0], table, None)
