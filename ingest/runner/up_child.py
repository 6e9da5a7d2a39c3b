"""One command under `ingest up`. Reads its settings from stdin, and stops when that closes."""

import json
import os
import runpy
import signal
import sys

from ingest.runner.children import when_dismissed

if __name__ == "__main__":
    os.environ.update(json.loads(sys.stdin.readline()))
    when_dismissed(lambda: os.kill(os.getpid(), signal.SIGTERM))
    runpy.run_module("ingest", run_name="__main__")
