"""Whether the reply to a plain address is only the first page of an API's answer."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt
from ingest.core.interfaces import Reply
from ingest.core.model import RemoteFile
from ingest.core.text import plural
from ingest.core.urls import scheme_of
from ingest.transfer.paging.discovery import USUAL_SIZES, paged_address
from ingest.transfer.paging.page import ApiPage, read_page
from ingest.transfer.transport import Body

# One page of an API's answer is small enough to be loaded whole.
_MAX_PAGE_BYTES = 16 << 20
_SIZE = re.compile(r"(?i)(?:limite?|size|per_?page|top|rows|itens|count)=([0-9]{1,9})(?:&|$)")


def doubt_of_paging(
    path: Path,
    file: RemoteFile,
    body: Body,
    rows_in: Callable[[Path], int | None],
    get: Callable[[str], Reply],
) -> Finding | None:
    """Raises if the origin itself says so. A reply as long as a page may cost more requests."""
    if scheme_of(file.url) not in ("http", "https"):
        return None
    rows = rows_in(path) if body.total_rows or body.row_limit else None
    if rows and rows < (body.total_rows or 0):
        raise PermanentError(
            f"the reply is only one page of a longer answer: it has {plural(rows, 'row')}, and its "
            f"X-Total-Count header says {body.total_rows:,}. To fetch every page, write api+ "
            "before the address; or use the site's export."
        )
    if rows and rows == body.row_limit:
        cause = f"It has {plural(rows, 'row')}, which is where Socrata stops, so more may exist."
        return doubt("one-page", cause, "Put a larger $limit in the address, as ?$limit=5000000.")
    # A server that gives the file's time is sending a stored file.
    page = None if body.modified or rows else page_in(path, file)
    asked = map(int, _SIZE.findall(file.url))
    if not page or len(page.rows) not in {*USUAL_SIZES, *asked} - {0}:
        return None
    if url := paged_address(page, lambda url: _probe(url, page, get)):
        cause = f"Its {len(page.rows):,} rows are only the first page of a longer answer."
        remedy = f"Write api+ before the address, and add {re.split('[?&]', url)[-1]} to it."
        return doubt("one-page", cause, remedy)
    return None


def page_in(path: Path, file: RemoteFile) -> ApiPage | None:
    """None unless the file is a small JSON text with rows."""
    with path.open("rb") as stream:
        is_json = stream.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[", b"{"))
    if is_json and path.stat().st_size <= _MAX_PAGE_BYTES:
        with suppress(PermanentError, TransientError):
            return read_page(file.download_url, Reply(200, file.url, "", path.read_bytes()), None)
    return None


def _probe(url: str, first: ApiPage, get: Callable[[str], Reply]) -> ApiPage | None:
    """Some APIs answer 500 to a parameter that they lack. That is told from a passing fault."""
    for is_retry in (False, True):
        try:
            reply = get(url)
            return read_page(url, reply, first.path) if reply.status < 300 else None
        except PermanentError:
            break
        except TransientError as error:
            if error.retry_after is not None:
                raise
            if not is_retry:
                get(first.url)
    return None
