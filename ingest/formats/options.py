"""Checking conversion options before any work starts. Imports no pyarrow."""

import codecs
import re
from collections.abc import Iterable

from ingest.core.conditions import columns_in
from ingest.core.errors import UsageError
from ingest.core.options import ConvertOptions
from ingest.formats.columns.types import parse_type
from ingest.formats.text.layout import parse_layout

# Raise it when the same bytes and options give different Parquet, and say in
# `may_read_differently` which files that concerns: `ingest rebuild` goes by both.
CONVERTER_VERSION = 3
# What the core takes for "this file has no such character".
NO_CHARACTER = -1
MAX_HEADER_ROW = 10_000
_CONFLICTS = {
    "no_header": ("header_row",),
    "layout": ("delimiter", "quote", "escape", "column_names"),
}


def may_read_differently(converter: int, names: Iterable[str], options: ConvertOptions) -> bool:
    """Whether files with these names, converted by that version, may give other Parquet today."""
    if converter >= CONVERTER_VERSION:
        return False
    endings = {name.lower().rpartition(".")[2] for name in names}
    # Version 2 changed how types are inferred, and 3 what is dropped from nested values and how
    # Parquet's maps become text. Both changed how text, JSON, workbooks and archives are read.
    if (converter < 2 and options.types == "infer") or options.format == "datasus-icd10":
        return True
    is_retyped = options.drop_columns or options.column_types or options.types == "text"
    return not endings <= ({"dbc", "dbf"} if is_retyped else {"dbc", "dbf", "parquet"})


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def check_options(options: ConvertOptions) -> None:
    if options.encoding is not None:
        codec_name(options.encoding)
    for name in options.column_types.values():
        parse_type(name)
    if options.layout is not None:
        parse_layout(options.layout)
    header_rows(options)
    if options.keep_rows is not None:
        columns_in(options.keep_rows)
    _check_characters(options)
    _check_names(options.column_names)
    for option, others in _CONFLICTS.items():
        for other in others:
            if getattr(options, option) and getattr(options, other):
                raise UsageError(f"{flag(option)} and {flag(other)} cannot be used together.")


def _check_characters(options: ConvertOptions) -> None:
    marks = quote_byte(options.quote), escape_byte(options.escape)
    if options.delimiter is not None and separator_byte(options.delimiter) in marks:
        raise UsageError(
            f"{options.delimiter!r} cannot be a delimiter, as it is the quote or the escape. "
            "Change --delimiter, --quote or --escape."
        )


def _check_names(names: tuple[str, ...]) -> None:
    distinct = {name.strip().casefold() for name in names}
    if "" in distinct or len(distinct) < len(names):
        raise UsageError("--column-names needs a different name for each column, and none empty.")


def header_rows(options: ConvertOptions) -> range | None:
    """The numbers, counted from 1, of the rows that --header-row names."""
    if options.header_row is None:
        return None
    if match := re.fullmatch(r" *([0-9]{1,9}) *(?:- *([0-9]{1,9}) *)?", options.header_row):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last <= MAX_HEADER_ROW:
            return range(first, last + 1)
    raise UsageError(
        f"{options.header_row!r} cannot be a --header-row. Give a number from 1 to "
        f"{MAX_HEADER_ROW:,}, such as 3, or a range such as 3-4."
    )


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
    if len(character) != 1 or not character.isascii() or character in "\r\n":
        raise UsageError(
            f"{delimiter!r} cannot be a delimiter. Give one ASCII character such as ';', or 'tab'."
        )
    return ord(character)


def quote_byte(quote: str | None) -> int:
    return ord('"') if quote is None else _mark_byte(quote, "--quote")


def escape_byte(escape: str | None) -> int:
    return NO_CHARACTER if escape is None else _mark_byte(escape, "--escape")


def _mark_byte(mark: str, option: str) -> int:
    if mark.lower() == "none":
        return NO_CHARACTER
    if not re.fullmatch(r"[!-~]", mark) or mark.isalnum():
        raise UsageError(
            f"{mark!r} cannot be given to {option}. Give one ASCII punctuation mark, or 'none'."
        )
    return ord(mark)
