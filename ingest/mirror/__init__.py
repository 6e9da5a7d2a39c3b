"""The way of a file, with no Celery and no Redis: `plan_mirror`, `download`, then `publish`."""
