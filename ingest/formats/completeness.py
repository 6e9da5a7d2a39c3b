"""Whether a download proves by its own format that it is complete."""

from contextlib import ExitStack
from pathlib import Path

from ingest.formats.base import ReadContext
from ingest.formats.blobs import Blob, drain
from ingest.formats.containers.compression import Compression
from ingest.formats.errors import DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_NESTING, Budget
from ingest.formats.registry import HEAD_BYTES, detect
from ingest.model import Ending
from ingest.options import ConvertOptions


def ending_of(path: Path) -> Ending:
    """Returns "whole" only if the file cannot be the first part of a longer, valid one."""
    with ExitStack() as cleanup:
        context = ReadContext(ConvertOptions(), path.parent, cleanup, Budget(path.stat().st_size))
        return _ending(Blob.at(path, ""), context, MAX_NESTING)


def _ending(file: Blob, context: ReadContext, layers_left: int) -> Ending:
    try:
        kind = detect(file.head(HEAD_BYTES))
        if not isinstance(kind, Compression) or not layers_left:
            return kind.ending(file, context)
        # A cut between two compressed streams shows only in what they hold.
        inner = kind.open(file, context)
        drain(inner.chunks())
        ending = _ending(inner, context, layers_left - 1)
        return "unknown" if ending == "mid-line" else ending
    except DamagedError:
        return "cut"
    except (NoTableError, UnreadableError):
        return "unknown"
