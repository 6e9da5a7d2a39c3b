"""A result as the bytes of a file."""

import csv
import io
import json
import math
import re
from html import escape

import pyarrow.parquet as pq

from ingest.analysis import page
from ingest.analysis.result import FORMATS, Tabulation
from ingest.core.errors import UsageError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)?")
_STYLE = (
    "body{font:15px sans-serif;margin:2em}svg{max-width:100%;height:auto}caption{text-align:left}"
    "table{border-collapse:collapse}td,th{padding:.2em .6em;border-bottom:1px solid #ddd}"
)


def render(result: Tabulation, format: str) -> bytes:
    file = io.BytesIO()
    if format == "xlsx":
        from ingest.analysis import workbook

        workbook.write(file, result)
    elif format == "parquet":
        about = {"question": result.command, "notes": result.notes, "sources": result.sources}
        table = result.table.replace_schema_metadata({"ingest.tabulate": json.dumps(about)})
        pq.write_table(table, file, compression="zstd")
    elif format == "png":
        result.chart().savefig(file, format="png", dpi=150)
    elif format in FORMATS:
        return {"csv": _csv, "html": _html, "json": _json, "svg": _svg}[format](result).encode()
    else:
        raise UsageError(f"Unknown format {format!r}. Choose one of {', '.join(FORMATS)}.")
    return file.getvalue()


def _csv(result: Tabulation) -> str:
    plain, text = page.ResultPage(result, is_plain=True), io.StringIO()
    rows = ([one.name for one in plain.headings], *plain.rows())
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """CSV has no types, so an apostrophe must keep a spreadsheet from running the text."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _json(result: Tabulation) -> str:
    """JSON has no NaN, no date and no decimal, so each of those is text."""
    rows = [
        {
            name: str(v) if isinstance(v, float) and not math.isfinite(v) else v
            for name, v in row.items()
        }
        for row in result.rows
    ]
    document = {"rows": rows, "notes": result.notes, "sources": result.sources}
    return json.dumps(document, indent=2, default=str)


def _svg(result: Tabulation) -> str:
    return result.svg(with_notes=True)


def _html(result: Tabulation) -> str:
    sources = "".join(
        f"<li>{escape(str(one['url']))}, SHA-256 {one['sha256']}</li>" for one in result.sources
    )
    return (
        f'<!doctype html><html lang="{result.question.language}"><meta charset="utf-8">'
        f"<title>{escape(result.title)}</title><style>{_STYLE}</style>{result.svg()}"
        f"{page.as_html(result, len(result.table))}<pre>{escape(result.command)}</pre>"
        f"<ul>{sources}</ul></html>"
    )
