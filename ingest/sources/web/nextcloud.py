"""A public share of Nextcloud or ownCloud, by the address that a browser shows."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, quote, urlsplit

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Unit
from ingest.core.settings import Settings
from ingest.core.urls import SHARES, root_of
from ingest.sources.files import ServerSource
from ingest.sources.web.index import GivesDataError
from ingest.transfer.webdav import NotAFolderError

_SHARE_PAGE = re.compile(r"(?P<prefix>.*?)(?:/index\.php)?/s/(?P<token>[\w-]+)/?", re.ASCII)


def share_named_by(url: str) -> "ShareSource | None":
    parts = urlsplit(url)
    if not (page := _SHARE_PAGE.fullmatch(parts.path)):
        return None
    query = dict(parse_qsl(parts.query))
    root = f"webdav+{root_of(url)}{page['prefix']}{SHARES}{page['token']}/"
    return ShareSource(url, root, query.get("dir") or query.get("path") or "")


class ShareSource(ServerSource):
    """`path` is a folder, a file or a glob in the share."""

    def __init__(self, page: str, root: str, path: str) -> None:
        super().__init__(root + quote(path.strip("/"), safe="/*?[]"))
        self._page, self._root = page, root

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        """Raises GivesDataError before any unit, if at all."""
        try:
            client.list_folder(self._root)
        except NotAFolderError:
            raise GivesDataError(f"{self._page.partition('?')[0].rstrip('/')}/download") from None
        except UnreachableError:
            raise
        except (PermanentError, TransientError):
            if client.get_page(self._page) is None:  # Other sites have such addresses too.
                raise GivesDataError from None
            raise
        yield from super().units(client, settings, restricted)
