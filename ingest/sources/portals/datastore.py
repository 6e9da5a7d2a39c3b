"""The row count of a CKAN resource, from the copy that its portal loaded into the datastore."""

import json
from collections.abc import Mapping

from ingest.core.errors import PermanentError
from ingest.core.interfaces import OriginClient


def datastore_rows(client: OriginClient, url: str, secret_headers: Mapping[str, str]) -> int | None:
    """None if the portal has no exact count. A fault that may pass raises TransientError."""
    try:
        answer = json.loads(client.get(url, secret_headers).body)
    except (PermanentError, ValueError, RecursionError):
        return None
    match answer:
        case {"result": {"total_was_estimated": True}}:
            return None
        case {"success": True, "result": {"total": int(total)}}:
            return total
    return None
