"""The default names of datasets and units."""

import os
import re
from functools import lru_cache
from urllib.parse import unquote_to_bytes, urlsplit

from ingest.core.text import readable, safe_name
from ingest.core.urls import SHARES

# Both are in order of preference, for a table that comes in several formats.
TABLE_ENDINGS = (
    *("csv", "tsv", "parquet", "dbc", "dbf", "jsonl", "ndjson", "json"),
    *("xlsx", "xls", "xlsm", "xlsb", "ods"),
)
ARCHIVE_ENDINGS = ("zip", "gz", "7z", "tar", "tgz", "tbz2", "txz", "tzst", "xz", "bz2", "zst")
BEST_FIRST = (*TABLE_ENDINGS, *ARCHIVE_ENDINGS, "txt")

_OTHER_KINDS = {
    "a link to a service": "api wms wfs wmts wcs sparql odata rss atom",
    "a document": "pdf doc docx odt rtf ppt pptx html htm md epub",
    "a picture or recording": "png jpg jpeg gif svg tif tiff geotiff mp3 mp4",
    "a format that Ingest does not read": "xml rdf ttl kml kmz gml gpkg rar",
}
NOT_TABLES = {name: kind for kind, names in _OTHER_KINDS.items() for name in names.split()}

_HOST_BYTES = 70
_ENDINGS = re.compile(
    rf"(\.({'|'.join([*TABLE_ENDINGS, *ARCHIVE_ENDINGS])}|txt|xml))+$", re.IGNORECASE
)


def name_in(segment: str) -> str:
    """One level of a URL's path as a listing shows it."""
    if segment.isascii() and "%" not in segment:
        return segment
    return readable(unquote_to_bytes(os.fsencode(segment)))


def folder_of(url: str) -> str:
    return url.rpartition("/")[0] + "/"


@lru_cache(maxsize=16384)  # A plan asks about each file seven times.
def stem_of(name: str) -> str:
    return safe_name(_ENDINGS.sub("", name))


def endings_of(name: str) -> str:
    """Such as `.csv.gz`, or nothing for a name that is not a data file's."""
    return found[0] if (found := _ENDINGS.search(name)) else ""


def has_data_ending(name: str) -> bool:
    return bool(_ENDINGS.search(name))


def title_of_path(path: str) -> str:
    return "-".join(name_in(folder) for folder in path.split("/") if folder)


def dataset_name(origin: str, title: str) -> str:
    """Always two levels, so that no default dataset lies inside another."""
    # Without dots, since a folder called x.parquet would match a glob for Parquet files.
    folders = origin.encode()[-_HOST_BYTES:].decode(errors="ignore"), title.replace(".", "_")
    return "/".join(safe_name(re.sub(r"^[\W_]+", "", folder), "files") for folder in folders)


@lru_cache
def dataset_of_folder(url: str) -> str:
    """The host and the folder's path; on disk, `local` and the folder's name."""
    parts = urlsplit(url)
    is_webdav = parts.scheme.startswith("webdav+")
    path = parts.path.replace(SHARES, "/") if is_webdav else parts.path
    if parts.scheme == "file":
        return dataset_name("local", name_in(path.rstrip("/").rpartition("/")[2]))
    return dataset_name(parts.netloc, title_of_path(path))
