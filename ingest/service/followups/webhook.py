"""`ingest.notify`: tell INGEST_WEBHOOK_URL that a job has ended."""

import hashlib
import hmac

from ingest.core.errors import TransientError
from ingest.core.settings import Settings
from ingest.mirror.retries import RetryState
from ingest.service.followups.outbox_task import attempt
from ingest.service.host import HostRuntime

_FILES_SENT = 100
_TIMEOUT = 10


def notify(job: str, runtime: HostRuntime, retry_state: RetryState) -> str:
    def tell() -> str:
        report = runtime.job_store.report(job, limit=_FILES_SENT)
        _post(runtime.settings, report.model_dump_json().encode())
        return "told"

    return attempt(runtime.owed("webhooks", job), retry_state, tell, job=job)


def _post(settings: Settings, body: bytes) -> None:
    import httpx  # Slow to import, and most runs have no webhook.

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
