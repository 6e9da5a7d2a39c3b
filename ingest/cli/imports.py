"""Loading pyarrow quickly, for the commands whose start-up is much of their time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder


class _Hider(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def lean_imports() -> Iterator[None]:
    """pyarrow loads numpy and pandas wherever they are installed, and we use neither."""
    hider = _Hider()
    sys.meta_path.insert(0, hider)
    gc.disable()
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
        gc.freeze()
        gc.enable()
