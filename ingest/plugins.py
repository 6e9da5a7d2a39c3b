"""All that a plug-in needs to import. docs/extending.md is the guide.

A `Source` lists an origin, a `Transport` reads a URL's bytes, and a `Format` makes tables of them.
They join through the entry-point groups `ingest.sources`, `ingest.transports` and `ingest.formats`.
"""

from ingest.core.errors import PermanentError, RefusedError, TransientError, UsageError
from ingest.core.interfaces import OriginClient, Reply
from ingest.core.model import AddressPolicy, Entry, PortalLink, RemoteFile, Unit, UnitState
from ingest.core.options import ConvertOptions
from ingest.core.registry import Plugin
from ingest.core.settings import Settings
from ingest.core.urls import normalise
from ingest.formats.base import Format, ReadContext, TableFormat
from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError, NoTableError, UnreadableError
from ingest.formats.registry import FORMATS
from ingest.sources.base import NothingListedError, Source
from ingest.sources.naming import dataset_name, stem_of
from ingest.sources.registry import SOURCES
from ingest.transfer.pool import Pool
from ingest.transfer.registry import TRANSPORTS
from ingest.transfer.transport import Body, FolderLister, RequestContext, Resume, Transport

__all__ = [
    "AddressPolicy",
    "Blob",
    "Body",
    "ConvertOptions",
    "DamagedError",
    "Entry",
    "FolderLister",
    "Format",
    "NoTableError",
    "NothingListedError",
    "OriginClient",
    "PermanentError",
    "Plugin",
    "Pool",
    "PortalLink",
    "ReadContext",
    "RefusedError",
    "RemoteFile",
    "Reply",
    "RequestContext",
    "Resume",
    "Settings",
    "Source",
    "TableFormat",
    "TransientError",
    "Transport",
    "Unit",
    "UnitState",
    "UnreadableError",
    "UsageError",
    "dataset_name",
    "installed",
    "normalise",
    "stem_of",
]


def installed() -> list[Plugin]:
    """Every source, transport and format, the built-in ones too. A broken one has an `error`."""
    return [*SOURCES.describe(), *TRANSPORTS.describe(), *FORMATS.describe()]
