"""What a download is held to when its origin's word is lacking: format, portal and a limit."""

from collections.abc import Mapping
from pathlib import Path

from ingest.core.findings import Finding
from ingest.core.interfaces import OriginClient
from ingest.core.model import Ending, RemoteFile
from ingest.core.options import JobOptions
from ingest.core.settings import Settings
from ingest.formats import error_bodies
from ingest.formats.blobs import Blob, drain
from ingest.formats.completeness import ending_of
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.readers.dbf import DbfRecords
from ingest.formats.text_rows import scan_rows
from ingest.sources.portals.datastore import datastore_rows
from ingest.transfer.paging import lone_reply
from ingest.transfer.proof import Checks
from ingest.transfer.transport import Body

# The rest of the disk is left for the Parquet, and for the other downloads.
_SHARE_OF_FREE_SPACE = 0.75
# Past this size, unpacking a DBC to check it costs more than the round trips that it saves.
_MAX_CHECKSUMMED_BYTES = 16 << 20


def checks_for(
    file: RemoteFile,
    options: JobOptions,
    client: OriginClient,
    secret_headers: Mapping[str, str],
    *,
    replaces_rows: bool = False,
    known_sha256: str | None = None,
) -> Checks:
    def ending(path: Path) -> Ending:
        found = ending_of(path)
        scan = None if found in ("whole", "cut") else scan_rows(path, options)
        return "short-row" if scan and scan.ends_short else found

    def rows_in(path: Path) -> int | None:
        if scan := scan_rows(path, options):
            return scan.rows
        page = lone_reply.page_in(path, file)
        return len(page.rows) if page else None

    def doubt_of_paging(path: Path, body: Body) -> Finding | None:
        return lone_reply.doubt_of_paging(
            path, file, body, rows_in, lambda url: client.get(url, secret_headers)
        )

    def rows_at_portal() -> int | None:
        url = file.portal.row_count_url if file.portal else None
        return datastore_rows(client, url, secret_headers) if url else None

    def why_no_table(path: Path) -> str | None:
        tail = error_bodies.tail_of(path)
        if error := error_bodies.error_in(tail):
            return f"the reply {error}"
        if replaces_rows and error_bodies.speaks_of_error(tail):
            return "the reply is an error message, not a table."
        return "the reply has no rows." if replaces_rows and rows_in(path) == 0 else None

    is_small_dbc = file.name.lower().endswith(".dbc") and (file.size or 0) <= _MAX_CHECKSUMMED_BYTES
    checksum_holds = _dbc_checksum_holds if is_small_dbc else None
    return Checks(
        ending, rows_in, rows_at_portal, checksum_holds, why_no_table, doubt_of_paging, known_sha256
    )


def _dbc_checksum_holds(path: Path) -> bool:
    try:
        records = DbfRecords(Blob.at(path, ""))
        drain(iter(records))
    except (DamagedError, UnreadableError):
        return False
    return records.compressed and not records.findings  # One with no checksum has a finding.


def unsized_limit(settings: Settings, free_bytes: int) -> tuple[int, str]:
    """How many bytes a download with no size may bring, and the error for one that brings more."""
    limits = {
        "Raise INGEST_MAX_UNSIZED_BYTES": settings.max_unsized_bytes,
        "Raise INGEST_SCRATCH_LIMIT": settings.scratch_limit,
        "Set INGEST_SCRATCH_DIR to a disk with more room": int(free_bytes * _SHARE_OF_FREE_SPACE),
    }
    most, remedy = min((most, remedy) for remedy, most in limits.items() if most is not None)
    return most, (
        f"the origin gave no size, and what it sends can never fit in the limit of {most:,} "
        f"bytes. {remedy} if the file is really that large."
    )
