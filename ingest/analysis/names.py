"""The names of codes, looked up once for each row of a table and not for each record."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from ingest.analysis import calendar, places
from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.session import Session
from ingest.decoding.catalogue import ICD10
from ingest.decoding.code_tables import Mirrored
from ingest.formats.datasus.icd10 import CHAPTERS

# SIH's is the smallest kit that names ICD-10's blocks.
KIT_OF_BLOCKS = "kit/sih"


class Naming(NamedTuple):
    """`column` is added beside the codes."""

    column: str
    name_of: Callable[[Any], object]
    type: pa.DataType = pa.string()
    of_blank: object = None


def naming(
    session: Session, columns: Columns, column: AskableColumn, as_of: datetime | None
) -> Naming | None:
    if (name_of := columns.labeller(column)) and (label := columns.label_of(column)):
        return Naming(label.name, name_of, of_blank=name_of(""))
    if column.stored or not columns.groups:
        return None
    name = column.name
    if name in ("municipality", "health_region") and places.is_listed(columns):
        rows = session.rows(f"SELECT DISTINCT {name}, {name}_name FROM {places.PLACES}")
        return Naming(f"{name}_name", dict(rows).get)
    if name == "icd_chapter":
        return Naming("icd_chapter_label", {one.number: one.name for one in CHAPTERS}.get)
    if name == "icd_category" and (icd := Mirrored(session.store, ICD10, as_of)):
        return Naming("icd_category_label", icd.code_table(ICD10).text)
    if name == "icd_block" and (kit := Mirrored(session.store, KIT_OF_BLOCKS, as_of)):
        tables = [table for table in kit.shapes if table.upper().endswith("CID10GRUPO.CNV")]
        if tables:
            text = kit.code_table(tables[0]).text
            return Naming("icd_block_label", lambda block: text(block[:3]) or text(block[4:]))
    if name == "week":
        return Naming(
            "week_start", lambda week: calendar.week_start(*divmod(int(week), 100)), pa.date32()
        )
    return None
