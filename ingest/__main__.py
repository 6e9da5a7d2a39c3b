"""The entry point of the `ingest` command."""

import gc

# Imports make many objects and no garbage; collecting every 700 of them slows each start.
_OBJECTS_PER_COLLECTION = 50_000


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    from ingest.cli import main as cli

    try:
        cli.main()
    finally:
        gc.freeze()  # Or the interpreter would walk every object once more on its way out.


if __name__ == "__main__":
    main()
