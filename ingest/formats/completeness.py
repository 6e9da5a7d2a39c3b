"""Whether a download proves by its own format that it is complete."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ingest.core.model import Ending
from ingest.core.options import ConvertOptions
from ingest.formats.base import ReadContext
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.compression import Compression
from ingest.formats.errors import DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_NESTING, Budget
from ingest.formats.registry import HEAD_BYTES, detect


def ending_of(path: Path) -> Ending:
    """Returns "whole" only if the file cannot be the first part of a longer, valid one."""
    try:
        with uncompressed(path) as (file, context):
            # A cut between two compressed streams shows only in what they hold.
            if is_compressed := file.path is None:
                drain(file.chunks())
            ending = detect(file.head(HEAD_BYTES)).ending(file, context)
            return "unknown" if is_compressed and ending == "mid-line" else ending
    except DamagedError:
        return "cut"
    except (NoTableError, UnreadableError):
        return "unknown"


@contextmanager
def uncompressed(path: Path) -> Iterator[tuple[Blob, ReadContext]]:
    """What the file holds within any layers of gzip and the like."""
    with ExitStack() as cleanup:
        context = ReadContext(ConvertOptions(), path.parent, cleanup, Budget(path.stat().st_size))
        file = Blob.at(path, "")
        for _ in range(MAX_NESTING):
            try:
                kind = detect(file.head(HEAD_BYTES))
            except NoTableError:
                break
            if not isinstance(kind, Compression):
                break
            file = kind.open(file, context)
        yield file, context
