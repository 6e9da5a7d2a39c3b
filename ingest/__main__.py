"""The entry point of the `ingest` command."""

import gc
import os
import sys

# Imports make many objects and no garbage. Python's own collections, during them and at exit,
# take a fifth of a short command's time.
OBJECTS_PER_COLLECTION = 50_000


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python could name no accented file, and it takes another encoding only at its start.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    from ingest.cli import main as cli

    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
