"""What the form offers for a dataset: its columns, a filter's values, and ready questions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal

import duckdb

from ingest.analysis import names
from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.denominators import POPULATION
from ingest.analysis.messages import heading
from ingest.analysis.session import Session
from ingest.lake.metadata import catalog
from ingest.lake.storage.base import Store
from ingest.web.explore.answer import Choices, Field, QuestionForm, Ready
from ingest.web.explore.masking import Masks
from ingest.web.language import LANGUAGE
from ingest.web.language import gettext as _

# Brazil's municipalities fit.
_MOST_CHOICES = 6000
_FEW_VALUES, _MOST_READY = 30, 6
_FRACTIONS, _DATES = ("float", "double", "decimal"), ("date", "timestamp")
_NUMERIC = ("int", "uint", *_FRACTIONS)
# Three digits after a point may be thousands.
_PLAIN_NUMBER = r"-?\d+(\.(\d\d?|\d{4,}))?|-?0\.\d+"
_PLAIN_DATE = r"\d{4}-\d\d-\d\d([ T][\d:.]+)?"


def form_of(columns: Columns, masks: Masks, store: Store) -> QuestionForm:
    fields = list(_fields(columns, masks))
    ready = islice(_ready(columns, masks, fields, store), _MOST_READY)
    masked = [it.name for it in masks.own if masks.hides(it)]
    return QuestionForm(fields, masked, list(ready), bool(columns.system.files_by))


def choices_of(
    session: Session, columns: Columns, column: AskableColumn, form: QuestionForm
) -> Choices:
    """Within a session that reads the dataset."""
    naming = names.naming(session, columns, column, None)
    label = None if naming else columns.label_of(column)
    query = (
        f"SELECT {column.quoted}::VARCHAR, {f'max({label.quoted})' if label else 'NULL'} "
        f"FROM {columns.table_sql([column])} WHERE {column.quoted} IS NOT NULL "
        f"GROUP BY {column.quoted} ORDER BY {column.quoted} LIMIT {_MOST_CHOICES + 1}"
    )
    is_amount = column.name == "age_years" or column.type.startswith((*_FRACTIONS, *_DATES))
    order, rows = _order(session, columns, column), []
    # If listing them needs too much memory, a person can still type one.
    with suppress(duckdb.OutOfMemoryException):
        rows = [] if is_amount else session.rows(query)
    labels = {code: text or "" for code, text in rows if code and len(rows) <= _MOST_CHOICES}
    if column.role == "sex":
        labels = {code: heading(f"sex-{code}", LANGUAGE.get()) for code in labels}
    elif naming:
        labels = {code: str(naming.name_of(code) or "") for code in labels}
    return Choices(form.field(column.name), labels, "string" in column.type, order)


def _order(
    session: Session, columns: Columns, column: AskableColumn
) -> Literal["number", "date"] | None:
    """Text has an order only if every cell of it is a number, or every one a date."""
    if "string" not in column.type:
        is_number, is_date = (column.type.startswith(it) for it in (_NUMERIC, _DATES))
    elif (
        column.name.upper() != column.stored
        or column.instead
        or f"{column.name}_date" in columns.all
    ):
        return None
    else:
        cells = f"SELECT 1 FROM {columns.table_sql([column])} WHERE trim({column.quoted}) <> ''"
        is_number, is_date = (
            not session.values(
                f"{cells} AND NOT regexp_full_match(trim({column.quoted}), '{it}') LIMIT 1"
            )
            for it in (_PLAIN_NUMBER, _PLAIN_DATE)
        )
    return "number" if is_number else "date" if is_date else None


def _fields(columns: Columns, masks: Masks) -> Iterator[Field]:
    for choice in columns.choices(LANGUAGE.get()):
        column = columns.all[choice.name]
        is_label = choice.name in columns.decoded.keys and choice.name.endswith("_label")
        if masks.hides(column) or is_label or choice.name.startswith("_"):
            continue
        # The files of DATASUS declare their numbers, and their other digits are codes.
        texts = () if columns.groups else masks.samples.get(choice.name, ())
        is_written = bool(texts) and all(
            re.fullmatch(r"-?(0[.,]|[1-9])[\d.,]*|0|", it) for it in texts
        )
        is_number = column.type.startswith(_NUMERIC) or is_written
        is_quantity = is_number and bool(column.stored) and not (choice.has_label or column.instead)
        yield Field(
            choice.name,
            choice.heading,
            choice.description,
            "own" if column.stored else "common",
            is_quantity or choice.name == "age_years",
        )
        yield from (Field(name, name, None, "grouping") for name in choice.groupings)


def _ready(
    columns: Columns, masks: Masks, fields: Sequence[Field], store: Store
) -> Iterator[Ready]:
    common = {it.name for it in fields if it.kind == "common"}
    # Each of its files is a picture of one month, and months do not add up.
    if columns.system.is_stock:
        yield Ready(_("By month"), {"by": "year,month"})
        yield Ready(_("By month and state"), {"by": "year,month", "across": "state"})
        return
    is_monthly = "month" in columns.partitions
    offers = [
        Ready(_("By month"), {"by": "year,month"})
        if is_monthly
        else Ready(_("By year"), {"by": "year"}),
        Ready(_("By epidemiological week"), {"by": "week"}),
        Ready(_("By age group and sex"), {"by": "age_group", "across": "sex"}),
        Ready(_("By chapter of ICD-10"), {"by": "icd_chapter"}),
        Ready(_("The 20 municipalities with the most"), {"by": "municipality", "top": "20"}),
        Ready(_("By state and year"), {"by": "state", "across": "year"}),
    ]
    if columns.system.counts not in ("cases", "notifications"):
        del offers[1]
    if columns.state_is_residence and (years := _years_with_population(columns, store)):
        query = {"by": "year", "rate": "100000", "in.year": years}
        offers.insert(1, Ready(_("Rate per 100,000 people, by year"), query))
    for offer in offers:
        if common >= {*f"{offer.query['by']},{offer.query.get('across', 'year')}".split(",")}:
            yield offer
    if not columns.groups:
        for field in fields:
            is_few = 1 < len(masks.samples.get(field.name, ())) <= _FEW_VALUES
            if (
                is_few
                and not columns.all[field.name].type.startswith(_FRACTIONS)
                and "," not in field.name
            ):
                yield Ready(_("By %(column)s", column=field.name), {"by": field.name})
        yield Ready(_("The number of rows"), {"measure": "count"})


def _years_with_population(columns: Columns, store: Store) -> list[str]:
    ours, known = (
        {unit.partitions.get("year", "") for unit in units.manifests if unit.current}
        for units in (columns.units, catalog.read(store, POPULATION))
    )
    return sorted(ours & known)
