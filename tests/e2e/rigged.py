"""The real command, with a converter that obeys file names.

`poison` kills the process. `gated` leaves its pid in $GATE.entered and waits for $GATE to exist.
"""

import os
import signal
import time
from pathlib import Path

from ingest.cli.main import main
from ingest.mirror import publication

real = publication.convert_files


def convert_files(parts, *rest):
    if "poison" in parts[0].name:
        os.kill(os.getpid(), signal.SIGKILL)
    if "bug" in parts[0].name:
        raise ZeroDivisionError
    if "gated" in parts[0].name:
        gate = Path(os.environ["GATE"])
        with gate.with_suffix(".entered").open("a") as entered:
            print(os.getpid(), file=entered)
        while not gate.exists():
            time.sleep(0.02)
    return real(parts, *rest)


if __name__ == "__main__":
    publication.convert_files = convert_files
    main()
