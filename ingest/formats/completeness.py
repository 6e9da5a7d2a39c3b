"""Whether a download proves by its own format that it is complete. Imports no pyarrow."""

from contextlib import closing
from pathlib import Path

from ingest.formats.blobs import Blob, drain
from ingest.formats.errors import DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import Budget
from ingest.formats.readers.archives import Gunzip, Zip
from ingest.formats.readers.dbf import DbfRecords
from ingest.formats.signatures import HEAD_BYTES, Format, identify
from ingest.model import Ending

# In UTF-16 and UTF-32 a line end has NULs beside it. DOS programs add an end mark.
_PADDING = b"\0\x1a"


def ending_of(path: Path) -> Ending:
    blob, budget = Blob.at(path, path.name), Budget(path.stat().st_size)
    try:
        match identify(blob.head(HEAD_BYTES)):
            case Format.DBF:
                return _ending_of_records(DbfRecords(blob))
            case Format.GZIP:
                drain(Gunzip(blob.chunks, budget)())
            case Format.ZIP:
                with closing(Zip(path, budget)) as archive:
                    for member in archive.members:
                        drain(archive.chunks(member))
            case Format.PARQUET:
                return "whole" if _has_parquet_footer(path) else "cut"
            case Format.TEXT if not _tail(path).rstrip(_PADDING).endswith((b"\n", b"\r")):
                return "mid-line"
            case _:
                return "unknown"
    except DamagedError:
        return "cut"
    except (NoTableError, UnreadableError):
        return "unknown"
    return "whole"


def _ending_of_records(records: DbfRecords) -> Ending:
    drain(iter(records))
    # A DBC of no rows that is cut just after its header is a valid DBF.
    return "whole" if records.compressed or records.header.count else "unknown"


def _has_parquet_footer(path: Path) -> bool:
    tail, size = _tail(path), path.stat().st_size
    return tail[4:] == b"PAR1" and 0 < int.from_bytes(tail[:4], "little") <= size - 12


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8, 0))
        return file.read()
