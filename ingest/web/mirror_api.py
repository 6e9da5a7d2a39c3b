"""The JSON routes that operate mirrors by name. Their docstrings are what OpenAPI shows."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel

from ingest.mirror.report import JobReport
from ingest.service.mirrors import MirrorStatus
from ingest.web.api import accepted, problems
from ingest.web.state import Shared

Name = Annotated[str, Path(description="The mirror's name in the config file.")]


class MirrorList(BaseModel):
    mirrors: list[MirrorStatus]


routes = APIRouter(responses=problems())


@routes.get("/v1/mirrors")
def list_mirrors(service: Shared) -> MirrorList:
    """Each mirror's schedule, last run, last success, next run and pushes."""
    return MirrorList(mirrors=service.mirrors.all())


@routes.post("/v1/mirrors/{name}/run", status_code=202, responses=problems(404, 422))
def run_mirror(service: Shared, name: Name, response: Response) -> JobReport:
    """Run it now, even if it is paused. If it is running already, you get that job."""
    return accepted(service.mirrors.run(name), response)


@routes.post("/v1/mirrors/{name}/pause", responses=problems(404, 422))
def pause_mirror(service: Shared, name: Name) -> MirrorStatus:
    """Start no more runs of it. One that is running goes on."""
    return service.mirrors.pause(name)


@routes.post("/v1/mirrors/{name}/resume", responses=problems(404, 422))
def resume_mirror(service: Shared, name: Name) -> MirrorStatus:
    """Run it on its schedule again."""
    return service.mirrors.resume(name)
