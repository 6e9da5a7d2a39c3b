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
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _NoPandas:
    """None in `sys.modules` would not do: compiled modules take it for the module itself."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas",):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
