"""Celery's side of Ingest. Start at `definitions`. This folder installs as `ingest.tasks`."""
