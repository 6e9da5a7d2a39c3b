"""One command under `ingest up`, which stops when `up` does."""

import os
import runpy
import signal

from ingest.runner.children import when_dismissed

if __name__ == "__main__":
    when_dismissed(lambda: os.kill(os.getpid(), signal.SIGTERM))
    runpy.run_module("ingest", run_name="__main__")
