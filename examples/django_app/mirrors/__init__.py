"""A Django site that has a Celery app of its own, and hands mirroring to Ingest."""

from mirrors.celery import app as celery_app

__all__ = ["celery_app"]
