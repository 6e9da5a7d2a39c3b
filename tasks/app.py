"""The Celery app of a fleet's workers."""

from ingest.service.jobs.celery_app import PrivateCelery
from ingest.tasks.definitions import Tasks

app = PrivateCelery()
tasks = Tasks(app)
