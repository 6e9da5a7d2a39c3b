"""Celery's side of Ingest. Start at `app`. This folder installs as `ingest.tasks`."""
