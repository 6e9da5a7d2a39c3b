"""The table of formats, and the choice of one for a file. Imports no pyarrow."""

import logging
from functools import cache

from ingest.core.errors import UsageError
from ingest.core.markup import is_html
from ingest.core.registry import Registry
from ingest.formats.base import Format
from ingest.formats.errors import DamagedError
from ingest.formats.signatures import is_json, text_of

log = logging.getLogger(__name__)

HEAD_BYTES = 4096
_SHORTEST_HEADER = 512

# They are tried in this order, after those of plug-ins.
_BUILT_IN = {
    "tar": "ingest.formats.containers.tar:Tar",
    "zip": "ingest.formats.containers.zip:Zip",
    "7z": "ingest.formats.containers.seven_zip:SevenZip",
    "gzip": "ingest.formats.containers.compression:Gzip",
    "bzip2": "ingest.formats.containers.compression:Bzip2",
    "xz": "ingest.formats.containers.compression:Xz",
    "zstd": "ingest.formats.containers.compression:Zstandard",
    "parquet": "ingest.formats.readers.builtin:Parquet",
    "xls": "ingest.formats.workbooks.kinds:Xls",
    "xlsx": "ingest.formats.workbooks.kinds:Xlsx",
    "xlsb": "ingest.formats.workbooks.kinds:Xlsb",
    "ods": "ingest.formats.workbooks.kinds:Ods",
    "xml2003": "ingest.formats.workbooks.exports:Xml",
    "html": "ingest.formats.workbooks.exports:Html",
    "dbf": "ingest.formats.readers.builtin:Dbf",
    "dbc": "ingest.formats.readers.builtin:Dbc",
    "json": "ingest.formats.readers.builtin:Json",
    "csv": "ingest.formats.readers.builtin:Csv",
    "fixed": "ingest.formats.readers.builtin:FixedWidth",
    "tabwin": "ingest.formats.datasus.formats:TabwinKit",
    "datasus-municipalities": "ingest.formats.datasus.formats:Municipalities",
    "datasus-icd10": "ingest.formats.datasus.formats:Icd10",
    "datasus-population": "ingest.formats.datasus.formats:Population",
}
FORMATS: Registry[type[Format]] = Registry(
    "ingest.formats", _BUILT_IN, requires=("name", "endings", "matches", "open", "ending")
)


def format_named(name: str) -> Format:
    if kind := FORMATS.get(name.lower()):
        return kind()
    raise UsageError(f"{name!r} is not a format. Use one of: {', '.join(FORMATS.names())}.")


@cache
def _in_order() -> list[type[Format]]:
    working = FORMATS.working()
    return [working[name] for name in sorted(working, key=_BUILT_IN.__contains__)]


def has_data_ending(name: str) -> bool:
    return any(name.lower().endswith(tuple(kind.endings)) for kind in _in_order())


def detect(head: bytes, name: str = "", encoding: str | None = None) -> Format:
    """Raises NoTableError, saying what the file is, if no format reads it."""
    for kind in _in_order():
        try:
            if (candidate := kind()).matches(head):
                return candidate
        except Exception as error:  # noqa: BLE001 (a broken plug-in must stop no other format)
            log.warning("The format %r is passed over, as it raised %r.", kind.name, error)
    # An export's styles may push its table out of sight.
    if name.lower().endswith((".xls", ".xlsx")) and is_html(head):
        return format_named("html")
    text = text_of(head, encoding)
    _refuse_cut_header(head, name)
    return format_named("json" if is_json(text) else "csv")


def _refuse_cut_header(head: bytes, name: str) -> None:
    """The first few bytes of a binary file can pass for a table of one column and no rows."""
    if len(head) >= _SHORTEST_HEADER or b"\n" in head or b"\r" in head:
        return
    for kind in _in_order():
        # A tar starts with a member's name, so only its own name can tell.
        is_named = kind.is_container and not kind.signature and name.lower().endswith(kind.endings)
        if kind.signature.startswith(head) or (is_named and not set(head) & set(b",;\t|{[")):
            raise DamagedError(f"it ends within the first bytes of a {kind.name} file")
