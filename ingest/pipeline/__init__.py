"""The work of each task, with no Celery in it. Start at `plan`.

Each unit then goes through `download` and `publish`, which share `unit_task`. `finalize` ends
the job.
"""
