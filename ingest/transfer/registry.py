"""The table of transports, by URL scheme. A plug-in adds a line through an entry point."""

from collections.abc import Callable

from ingest.core.registry import Registry
from ingest.core.settings import Settings
from ingest.transfer.pool import Pool
from ingest.transfer.transport import Transport

TRANSPORTS: Registry[Callable[[Settings, Pool], Transport]] = Registry(
    "ingest.transports",
    {
        "http": "ingest.transfer.http.transport:HttpTransport",
        "https": "ingest.transfer.http.transport:HttpTransport",
        "api+http": "ingest.transfer.paging.transport:PagedTransport",
        "api+https": "ingest.transfer.paging.transport:PagedTransport",
        "webdav+http": "ingest.transfer.webdav:WebDavTransport",
        "webdav+https": "ingest.transfer.webdav:WebDavTransport",
        "ftp": "ingest.transfer.ftp.transport:FtpTransport",
        "ftps": "ingest.transfer.ftp.transport:FtpTransport",
        "sftp": "ingest.transfer.sftp.transport:SftpTransport",
        "s3": "ingest.transfer.s3:S3Transport",
        "file": "ingest.transfer.local:LocalTransport",
    },
    requires=("check_access", "stat", "open"),
)
