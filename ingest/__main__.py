"""The entry point of the `ingest` command."""

import gc
import os
import sys

from ingest.runner.collector import collect_less_often


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python could name no accented file, and it takes another encoding only at its start.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    collect_less_often()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # pyarrow imports numpy, whose threads spin.
    # httpx does without its own command, which would import rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from ingest.cli import main as cli

    try:
        cli.main()
    finally:
        gc.freeze()  # Or Python would walk every object once more on its way out.


if __name__ == "__main__":
    main()
