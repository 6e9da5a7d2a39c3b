"""Work that is done once before a fork, and that each process would otherwise do for itself."""

from celery import Celery

from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.unit_task import UnitMessage
from ingest.mirror.work import WorkItem


def for_every_worker(app: Celery) -> None:
    # Otherwise each thread makes a result backend of its own, reading every installed package.
    app.conf.result_backend_thread_safe = True
    _ = app.backend
    for model in (FileReport, JobRequest, UnitMessage, WorkItem):
        model.model_rebuild()  # A model's validator is built on first use.


def for_converters() -> None:
    """Only this worker pays for pyarrow."""
    import ingest.mirror.publish  # noqa: F401
    from ingest.formats.registry import FORMATS
    from ingest.lake.metadata.footer import Footer, Provenance
    from ingest.lake.metadata.manifest import Manifest, Output, Version

    FORMATS.working()
    for model in (Footer, Manifest, Output, Provenance, Version):
        model.model_rebuild()
