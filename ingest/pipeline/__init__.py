"""The work of each task, with no Celery in it: `plan`, then `download`, then `publish`."""
