"""The workers of one `ingest run`. It reads the broker's URL from stdin, and ends with stdin."""

import logging
import signal
import sys

from ingest.runner.children import first_line
from ingest.runner.collector import collect_less_often


def _main(concurrency: str, store: str) -> None:
    # Until the supervisor takes over, Ctrl-C is the parent's business, also during these imports.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_less_often()
    from ingest.core.errors import IngestError, UsageError
    from ingest.core.logs import start_logging
    from ingest.core.settings import load_settings
    from ingest.tasks.supervisor import serve

    if store == "s3":  # Or six processes would import boto3, most of them one after another.
        import ingest.lake.storage.s3  # noqa: F401
    if not (url := first_line()):
        return
    try:
        settings = load_settings().model_copy(update={"broker_url": url})
        start_logging(settings, logging.ERROR)
        serve(settings, int(concurrency) or None, store == "s3", embedded=True)
    except UsageError as error:
        print(error, flush=True)
    except IngestError as error:
        logging.error("%s", error)


if __name__ == "__main__":
    _main(*sys.argv[1:])
