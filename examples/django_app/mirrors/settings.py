"""For trying out on localhost: the site has no login."""

import os
import secrets

SECRET_KEY = secrets.token_hex()
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
INSTALLED_APPS = ["mirrors"]
MIDDLEWARE = ["django.middleware.csrf.CsrfViewMiddleware"]
ROOT_URLCONF = "mirrors.urls"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]

INGEST_BROKER_URL = os.environ["INGEST_BROKER_URL"]
INGEST_LAKE = os.environ["INGEST_LAKE"]
# The site's own tasks may share Ingest's Redis.
CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL", INGEST_BROKER_URL)
