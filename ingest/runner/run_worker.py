"""The workers of one `ingest run`. It reads the broker's URL from stdin, and ends with stdin."""

import gc
import logging
import os
import signal
import sys


def _main(concurrency: str, store: str) -> None:
    # Until the supervisor takes over, Ctrl-C is the parent's business.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # Imports make many objects and no garbage.
    from ingest.errors import IngestError, UsageError
    from ingest.logs import start_logging
    from ingest.settings import load_settings
    from ingest.tasks.supervisor import serve

    if store == "s3":
        import ingest.lake.storage.s3  # noqa: F401  (or the three workers would load it one after another)
    gc.enable()
    if not (url := sys.stdin.readline().strip()):
        return
    try:
        settings = load_settings().model_copy(update={"broker_url": url})
        start_logging(settings, logging.ERROR)
        serve(settings, int(concurrency) or None, embedded=True)
    except UsageError as error:
        print(error, flush=True)
    except IngestError as error:
        logging.error("%s", error)
    os._exit(0)  # Nothing is left to close, and unloading modules takes a tenth of a second.


if __name__ == "__main__":
    _main(*sys.argv[1:])
