"""Celery's side of Ingest. This folder installs as `ingest.tasks`."""
