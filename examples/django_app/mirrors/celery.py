import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mirrors.settings")

app = Celery("mirrors")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
