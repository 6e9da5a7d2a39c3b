"""`ingest.send_message`: hand a message to one of INGEST_NOTIFY_URLS, through Apprise."""

import logging
import re
from typing import Any

from ingest.core.errors import TransientError, UsageError
from ingest.core.extras import missing_extra
from ingest.core.settings import Settings
from ingest.mirror.retries import RetryState
from ingest.service.followups.outbox_task import attempt
from ingest.service.host import HostRuntime
from ingest.service.jobs.digests import Message, unreached

# A comma also separates the addresses inside one URL.
_BETWEEN_URLS = re.compile(r"[\s,]*\s[\s,]*|,+(?=\w+://)")


def destinations(settings: Settings) -> list[Any]:
    """Apprise's service for each URL. A URL is a secret, so an error gives only its place."""
    if not settings.notify_urls:
        return []
    try:
        from apprise import Apprise, OverflowMode
    except ModuleNotFoundError:
        raise missing_extra("INGEST_NOTIFY_URLS", "notify") from None
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # Its lines can quote a URL.
    services = []
    urls = _BETWEEN_URLS.split(settings.notify_urls.get_secret_value().strip(", \t\r\n"))
    for place, url in enumerate(urls, 1):
        if not (service := Apprise.instantiate(url)):
            raise UsageError(
                f"Apprise cannot read URL {place} of INGEST_NOTIFY_URLS. Separate the URLs with "
                "spaces, and try each with: apprise -vv --dry-run -b test URL"
            )
        if service.overflow_mode == OverflowMode.UPSTREAM:  # A chat refuses a long message.
            service.overflow_mode = OverflowMode.SPLIT
        services.append(service)
    return services


def send_message(item: str, runtime: HostRuntime, retry_state: RetryState) -> str:
    name, place = item.split()

    def send() -> str:
        message, services = runtime.message(name), destinations(runtime.settings)
        if not message or int(place) >= len(services):
            return "no longer wanted"
        service = services[int(place)]
        if not deliver(message, service):
            raise TransientError(unreached(int(place)))
        return f"sent by {service.service_name}"

    return attempt(runtime.owed("messages", item), retry_state, send)


def deliver(message: Message, service: Any) -> bool:
    from apprise import Apprise, NotifyFormat, NotifyType

    kind = NotifyType.WARNING if message.needs_attention else NotifyType.SUCCESS
    # Told that it is text, Apprise escapes it for a service that reads HTML or Markdown.
    return bool(Apprise(service).notify(message.body, message.title, kind, NotifyFormat.TEXT))
