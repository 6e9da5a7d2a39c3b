"""Whether a download proves by its own format that it is complete. Imports no pyarrow."""

from contextlib import closing
from pathlib import Path

from ingest.formats.archives import Gunzip, Zip
from ingest.formats.blobs import Blob, drain
from ingest.formats.dbf import Records
from ingest.formats.limits import Budget
from ingest.formats.problems import DamagedError, NoTableError, UnreadableError
from ingest.formats.signatures import HEAD_BYTES, Format, identify


def is_whole(path: Path) -> bool | None:
    """None if the format cannot tell, as with CSV."""
    blob, budget = Blob.at(path, path.name), Budget(path.stat().st_size)
    try:
        match identify(blob.head(HEAD_BYTES)):
            case Format.DBF:
                return _has_all_records(Records(blob))
            case Format.GZIP:
                drain(Gunzip(blob.chunks, budget)())
            case Format.ZIP:
                with closing(Zip(path, budget)) as archive:
                    for member in archive.members:
                        drain(archive.chunks(member))
            case Format.PARQUET:
                return _has_parquet_footer(path)
            case _:
                return None
    except DamagedError:
        return False
    except (NoTableError, UnreadableError):
        return None
    return True


def _has_all_records(records: Records) -> bool | None:
    drain(iter(records))
    # A DBC of no rows that is cut just after its header is a valid DBF.
    return True if records.compressed or records.header.count else None


def _has_parquet_footer(path: Path) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - 8, 0))
        tail = file.read()
    return tail[4:] == b"PAR1" and 0 < int.from_bytes(tail[:4], "little") <= size - 12
