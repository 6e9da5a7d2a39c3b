"""Reading on several threads, but only a little ahead of whoever takes the results.

pyarrow's own scanner reads on without bound when its consumer is slow.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# About two of the largest row groups.
_CELLS_AHEAD = 16 << 20


def read_ahead(reads: Iterable[tuple[int, Callable[[], Result]]], threads: int) -> Iterator[Result]:
    """Each read comes with its size in cells. The results are in order."""
    pending: deque[tuple[int, Future[Result]]] = deque()
    pool, held = ThreadPoolExecutor(threads), 0
    try:
        for cells, read in reads:
            while pending and (len(pending) >= 2 * threads or held + cells > _CELLS_AHEAD):
                size, oldest = pending.popleft()
                held -= size
                yield oldest.result()
            pending.append((cells, pool.submit(read)))
            held += cells
        while pending:
            yield pending.popleft()[1].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
