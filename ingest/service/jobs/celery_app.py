"""A private Celery app, which neither reads nor changes that of the program around it."""

import ssl
from typing import Any, NoReturn

from celery import Celery
from kombu import Connection

from ingest.service.jobs.connection import QUEUE, SOCKET_TIMEOUT, UNACKED_KEY


class PrivateCelery(Celery):
    def __init__(self) -> None:
        super().__init__(
            "ingest",
            set_as_current=False,
            fixups=[],
            # Naming these two overrules CELERY_LOADER and CELERY_RESULT_BACKEND.
            loader="celery.loaders.app:AppLoader",
            backend="celery.backends.base:DisabledBackend",
        )
        # Or Celery would load the module that CELERY_CONFIG_MODULE names.
        self.config_from_object(
            {
                "accept_content": ["json"],
                "task_serializer": "json",
                "task_default_queue": QUEUE,
                "task_ignore_result": True,
            }
        )

    def connection_for_write(self, url: str | None = None, **options: Any) -> Connection:
        """Celery would prefer the CELERY_BROKER_* variables, which are another app's."""
        return super().connection_for_write(url or self.conf["broker_url"], **options)

    connection = connection_for_read = connection_for_write  # type: ignore[assignment]

    def send_task(self, *arguments: Any, **options: Any) -> Any:
        """A Redis list needs no declaring, and kombu crashes if it reconnects while it declares."""
        return super().send_task(*arguments, **{**options, "declare": []})

    def Worker(self, **_: object) -> NoReturn:  # type: ignore[override]  # noqa: N802
        """What the `celery worker` command calls."""
        raise SystemExit(
            "Ingest's tasks cannot run under `celery worker`: they need a scratch folder and "
            "leases. Use `ingest worker`, which starts the Celery workers with both."
        )


def point_at(app: Celery, url: str) -> None:
    app.conf.update(
        broker_url=url,
        broker_transport="ingest.service.jobs.celery_internals:FailoverTransport",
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
