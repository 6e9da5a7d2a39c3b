"""How a command sets pyarrow up. These change the whole process, so the Python API uses neither."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def use_system_allocator() -> None:
    """Arrow's own takes huge pages and keeps freed memory: 30 to 70 MB more, and no faster."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


@contextmanager
def without_pandas() -> Iterator[None]:
    """pyarrow loads pandas and numpy if they are installed, which adds half to a small query."""
    unloaded = {"pandas", "numpy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unloaded))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in unloaded:
            del sys.modules[name]
