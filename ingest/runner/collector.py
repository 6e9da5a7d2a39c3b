"""Python's garbage collector, in the processes that Ingest itself starts."""

import gc


def collect_less_often() -> None:
    """Imports make many objects and no garbage. Walking them is a fifth of a short command."""
    gc.set_threshold(50_000)
