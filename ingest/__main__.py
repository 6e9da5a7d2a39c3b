"""The entry point of the `ingest` command."""

import os
import sys


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python could name no accented file, and it takes another encoding only at its start.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    from ingest.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
