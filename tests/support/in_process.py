"""A whole mirror in the test's own process, a unit at a time and with no wait between retries."""

import os
from unittest.mock import patch

from ingest.runner.run import run_jobs


def run(given):
    """`given` has the fields of a request."""
    with patch.dict(os.environ, INGEST_MAX_RETRIES="2", INGEST_MAX_RETRY_DELAY="0"):
        (job,) = run_jobs([given], concurrency=1)
    return job.status()
