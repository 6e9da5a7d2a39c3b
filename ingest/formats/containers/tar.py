"""tar archives. One that is compressed is unpacked to a temporary file first."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ingest.core.model import Ending
from ingest.core.text import readable
from ingest.formats.base import Format, ReadContext
from ingest.formats.blobs import CHUNK, Blob, BoundedFile, read_range
from ingest.formats.errors import DamagedError
from ingest.formats.limits import past_limit


@contextmanager
def _tar_errors() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise DamagedError(f"the tar archive cannot be read ({error})") from None


class Tar(Format):
    name = "tar"
    endings = (".tar",)
    is_container = True

    def matches(self, head: bytes) -> bool:
        """By the first header's checksum, since the oldest kind of tar has no signature."""
        try:
            tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            return head[257:263] == b"ustar\0" or head[257:265] == b"ustar  \0"
        return True

    def open(self, file: Blob, context: ReadContext) -> list[Blob]:
        path = context.on_disk(file)
        too_long = past_limit("a member's header", CHUNK, "bytes")
        source = context.cleanup.enter_context(BoundedFile(path, CHUNK, too_long))
        files: dict[str, tarfile.TarInfo] = {}
        with _tar_errors():
            archive = tarfile.TarFile(fileobj=source)
            for entry in archive:
                # A hard link is a second name for an earlier member. Other links hold no data.
                target = files.get(entry.linkname.removeprefix("./")) if entry.islnk() else entry
                context.budget.spend(members=1)
                if target and target.isfile():
                    # `tar --update` appends a file again, and the later copy replaces the first.
                    files[entry.name.removeprefix("./")] = target
        _check_end(path, archive.offset)
        # The archive's own bytes are paid for. Hard links and sparse files stand for more.
        context.budget.spend(max(sum(one.size for one in files.values()) - archive.offset, 0))
        return [
            Blob(readable(os.fsencode(name)), partial(_chunks, archive, entry))
            for name, entry in files.items()
        ]

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        self.open(file, context)
        # Most writers pad to a whole record. A shorter file may be theirs, cut in that padding.
        return "unknown" if context.on_disk(file).stat().st_size % tarfile.RECORDSIZE else "whole"


def _chunks(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Iterator[bytes]:
    with _tar_errors():
        stream = archive.extractfile(entry)
        while stream and (chunk := stream.read(CHUNK)):
            yield chunk


def _check_end(path: Path, end: int) -> None:
    """tarfile takes a missing or damaged header for the end of the archive."""
    size = path.stat().st_size
    if size < end + 2 * tarfile.BLOCKSIZE or size % tarfile.BLOCKSIZE:
        raise DamagedError("the tar archive stops before its end mark")
    if any(chunk.strip(b"\0") for chunk in read_range(path, end)):
        raise DamagedError("the tar archive has a damaged header, or another is joined to its end")
