"""`ingest.notify`: tell INGEST_WEBHOOK_URL that a job has ended."""

import hashlib
import hmac
import logging

import httpx

from ingest.errors import PermanentError, TransientError
from ingest.jobs.webhooks import Webhooks
from ingest.pipeline.retries import RetryLaterError, RetryState
from ingest.pipeline.runtime import Runtime
from ingest.settings import Settings

log = logging.getLogger(__name__)

_FILES_SENT = 100
_TIMEOUT = 10


def notify(job: str, runtime: Runtime, retry_state: RetryState) -> str:
    webhooks = Webhooks(runtime.broker)
    if not webhooks.is_owed(job):
        return "already told"
    body = runtime.records.report(job, limit=_FILES_SENT).model_dump_json().encode()
    try:
        _post(runtime.settings, body)
    except TransientError as error:
        log.warning("%s", error, extra={"job": job})
        if (delay := retry_state.delay_after(error)) is not None:
            webhooks.postpone(job, delay)
            raise RetryLaterError(error, delay) from None
        webhooks.settle(job)
        raise PermanentError(f"{error} Gave up.") from None
    webhooks.settle(job)
    return "told"


def _post(settings: Settings, body: bytes) -> None:
    assert settings.webhook_url
    headers = {"Content-Type": "application/json"}
    if settings.webhook_secret:
        secret = settings.webhook_secret.get_secret_value().encode()
        headers["X-Ingest-Signature"] = (
            f"sha256={hmac.new(secret, body, hashlib.sha256).hexdigest()}"
        )
    # The URL is often a secret in itself, so errors leave it out.
    try:
        reply = httpx.post(settings.webhook_url, content=body, headers=headers, timeout=_TIMEOUT)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TransientError(f"The webhook failed with {type(error).__name__}.") from None
    if not reply.is_success:
        raise TransientError(f"The webhook answered {reply.status_code}.")
