"""The buttons that run, pause and resume a mirror."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from ingest.web import links
from ingest.web.dashboard.forms import Form
from ingest.web.dashboard.jobs import show
from ingest.web.state import Shared

routes = APIRouter()


@routes.post("/mirrors/{name}/run")
def run(service: Shared, name: str, form: Form) -> Response:
    state = service.mirrors.states().get(name)
    if state and state.job and form.get("after", state.job) != state.job:
        return show(service.job(state.job))  # It began after the button was drawn.
    return show(service.mirrors.run(name))


@routes.post("/mirrors/{name}/pause")
def pause(service: Shared, name: str) -> Response:
    service.mirrors.pause(name)
    return _back()


@routes.post("/mirrors/{name}/resume")
def resume(service: Shared, name: str) -> Response:
    service.mirrors.resume(name)
    return _back()


def _back() -> Response:
    return RedirectResponse(links.address("/") + "#mirrors", 303)
