"""What an operator decides of an entry: to accept a hold, or to dismiss a failure."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from ingest.core.errors import UsageError
from ingest.mirror import acceptance
from ingest.web import links
from ingest.web.coverage_cache import LakeView
from ingest.web.dashboard.datasets import no_such_dataset
from ingest.web.dashboard.forms import Form
from ingest.web.dashboard.jobs import show
from ingest.web.dashboard.status import read_status
from ingest.web.lake_api import lake_errors
from ingest.web.language import gettext as _
from ingest.web.pages import page
from ingest.web.state import Service, Shared

routes = APIRouter()


@routes.get("/hold")
def one_hold(
    request: Request, service: Shared, lake: str = "", dataset: str = "", unit: str = ""
) -> Response:
    return _page(request, service, lake, dataset, unit)


@routes.post("/hold")
def accept(request: Request, service: Shared, form: Form) -> Response:
    """`bytes` has the fingerprint of what the page showed, so no later file is accepted unseen."""
    lake, dataset, unit = (form.get(field, "") for field in ("lake", "dataset", "unit"))
    held = _lake(service, lake, dataset).datasets[dataset].coverage.held
    shown = next((it.accept for it in held if it.unit_id == unit), None)
    try:
        if not shown or shown != form.get("bytes"):
            raise UsageError(_("This hold has changed since you saw it, so nothing was accepted."))
        with service.lakes.changing(), lake_errors():
            job = acceptance.accept(lake, dataset, [shown])
    except UsageError as error:
        return _page(request, service, lake, dataset, unit, str(error))
    return show(service.queue.submit(job, f"dashboard accept {form}"))


@routes.post("/dismiss")
def dismiss(service: Shared, form: Form) -> Response:
    lake, dataset, unit = (form.get(field, "") for field in ("lake", "dataset", "unit"))
    _lake(service, lake, dataset)
    with service.lakes.changing(), lake_errors():
        acceptance.dismiss(lake, dataset, unit)
    return RedirectResponse(links.address("/"), 303)


def _page(
    request: Request, service: Service, lake: str, dataset: str, unit: str, problem: str = ""
) -> Response:
    view = _lake(service, lake, dataset)
    hold = next((it for it in view.datasets[dataset].coverage.held if it.unit_id == unit), None)
    if not hold:
        raise HTTPException(404, _("This unit is not held any more."))
    status = 409 if problem else 200
    return page(request, "hold", status, lake=view, dataset=dataset, hold=hold, problem=problem)


def _lake(service: Service, location: str, dataset: str) -> LakeView:
    """`location` only chooses among ours: it is never opened on a caller's word."""
    for view in read_status(service).lakes:
        if view.location == location and dataset in view.datasets:
            return view
    raise no_such_dataset(dataset)
