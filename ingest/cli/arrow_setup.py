"""How a command sets pyarrow up. It changes the whole process, so the Python API does not."""

import os


def use_system_allocator() -> None:
    """Arrow's own takes huge pages and keeps freed memory: 30 to 70 MB more, and no faster."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
