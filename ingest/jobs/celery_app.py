"""A private Celery app, which neither reads nor changes that of the program around it."""

import os
import ssl

from celery import Celery

from ingest.errors import UsageError
from ingest.jobs.connection import QUEUE, SOCKET_TIMEOUT, UNACKED_KEY


def new_app() -> Celery:
    app = Celery(
        "ingest",
        set_as_current=False,
        fixups=[],
        loader="celery.loaders.app:AppLoader",
        backend="celery.backends.base:DisabledBackend",
    )
    # Or Celery would load the module that CELERY_CONFIG_MODULE names.
    app.config_from_object(
        {
            "accept_content": ["json"],
            "task_serializer": "json",
            "task_default_queue": QUEUE,
            "task_ignore_result": True,
        }
    )
    return app


def point_at(app: Celery, url: str) -> None:
    if os.environ.get("CELERY_BROKER_WRITE_URL", url) not in ("", url):
        raise UsageError(
            "CELERY_BROKER_WRITE_URL is set, and Celery would send Ingest's jobs there. "
            "Unset it, and put broker_write_url in your own app's configuration instead."
        )
    app.conf.update(
        # CELERY_BROKER_URL overrides broker_url, but not these two.
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss:") else None,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": SOCKET_TIMEOUT,
            # Sharing these with another app on the same Redis would redeliver its tasks.
            "unacked_key": UNACKED_KEY,
            "unacked_index_key": f"{UNACKED_KEY}-index",
            "unacked_mutex_key": f"{UNACKED_KEY}-mutex",
        },
    )
