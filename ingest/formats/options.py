"""Checking conversion options before any work starts. Imports no pyarrow."""

import codecs

from ingest.errors import UsageError
from ingest.formats.columns.types import parse_type
from ingest.options import ConvertOptions

# Raise it when the same bytes and options give different Parquet: `ingest rebuild` goes by it.
CONVERTER_VERSION = 1


def check_options(options: ConvertOptions) -> None:
    if options.encoding is not None:
        codec_name(options.encoding)
    if options.delimiter is not None:
        separator_byte(options.delimiter)
    for name in options.column_types.values():
        parse_type(name)


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)  # also refuses codecs that are not for text, such as "hex"
    except (LookupError, ValueError):
        raise UsageError(
            f"{encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or cp850, "
            "or leave it out to have it detected."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def separator_byte(delimiter: str) -> int:
    character = "\t" if delimiter.lower() in ("\\t", "tab") else delimiter
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise UsageError(
            f"{delimiter!r} cannot be a delimiter. Give one ASCII character such as ';', or 'tab'."
        )
    return ord(character)
