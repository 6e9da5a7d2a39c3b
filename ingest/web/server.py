"""`ingest serve`: the API and the dashboard in one app."""

import logging
import signal
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from ingest.core.bind import listen, require_loopback, sign_in_link
from ingest.core.errors import BrokerError, UsageError
from ingest.core.settings import Settings
from ingest.core.validation_errors import explain
from ingest.service.client import UnfinishedJobError
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import MirrorState
from ingest.service.mirrors import UnknownMirrorError
from ingest.web import api, lake_api, mirror_api
from ingest.web.auth import Guard
from ingest.web.dashboard import catalogue, datasets, decisions, home, jobs, mirrors, sign_in
from ingest.web.explore import routes as explore
from ingest.web.language import gettext as _
from ingest.web.pages import redis_is_down, refusal
from ingest.web.state import Service

log = logging.getLogger(__name__)

_STATUSES = {
    UnknownJobError: 404,
    UnknownMirrorError: 404,
    UnfinishedJobError: 409,
    UsageError: 422,
}


def serve(settings: Settings, configured: Mapping[str, MirrorState], host: str, port: int) -> None:
    if not settings.api_token:
        require_loopback(host, "INGEST_API_TOKEN")
    server = new_server(settings, configured)
    service: Service = server.config.app.state.service  # type: ignore[union-attr]
    for location in service.lake_locations(configured):  # So that the first visitor need not wait.
        service.lakes.start_reading(location)
    # uvicorn raises the signal again once it has stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(host, port) as listener, suppress(KeyboardInterrupt), ExitStack() as stack:
        log.info("The API and the dashboard are at http://%s:%s/.", host, port)
        if (key := service.credentials.sign_in_key) and not settings.sign_in_key:
            # A log line would hide the key. `up` prints the link itself.
            print(f"Sign in: {stack.enter_context(sign_in_link(host, port, key))}", flush=True)
        server.run([listener])


def new_server(settings: Settings, configured: Mapping[str, MirrorState]) -> uvicorn.Server:
    config = uvicorn.Config(
        _new_app(Service(settings, configured)),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _new_app(service: Service) -> FastAPI:
    # FastAPI's own reference pages load their scripts from a CDN.
    app = FastAPI(title="Ingest", version=version("ingest"), docs_url=None, redoc_url=None)
    root = service.broker.settings.root_path.rstrip("/")
    app.state.service = service
    for module in (api, mirror_api, lake_api):
        app.include_router(module.routes, generate_unique_id_function=lambda route: route.name)
    for module in (home, datasets, decisions, jobs, mirrors, catalogue, sign_in, explore):
        app.include_router(module.routes, include_in_schema=False)
    app.add_middleware(Guard, credentials=service.credentials, root=root)
    for kind in (*_STATUSES, BrokerError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refuse)
    app.openapi = partial(_description, app, service.credentials.are_required)  # type: ignore[method-assign]
    return app


def _description(app: FastAPI, needs_token: bool) -> dict[str, Any]:
    """Made when it is first asked for, since that takes longer than the rest of the start."""
    schema = FastAPI.openapi(app)
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}] if needs_token else []
    # A subclass's own fields come last, but a first call needs only `sources`.
    submission = schema["components"]["schemas"]["Submission"]
    submission["properties"] = dict.fromkeys(["sources", "to"]) | submission["properties"]
    return schema


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, BrokerError):
        return redis_is_down(request, error)
    if isinstance(error, HTTPException):
        reason = _("There is no such page.") if error.detail == "Not Found" else error.detail
        response = refusal(request, error.status_code, reason)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError | ValidationError):
        return refusal(request, 422, _explain(error))
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return refusal(request, status, str(error))


def _explain(error: RequestValidationError | ValidationError) -> str:
    problems = [
        {**problem, "loc": [part for part in problem["loc"] if part != "body"]}
        for problem in error.errors()
    ]
    if any(not problem["loc"] or problem["type"] == "json_invalid" for problem in problems):
        return "The body must be a JSON object, sent as Content-Type: application/json."
    return explain(problems)
