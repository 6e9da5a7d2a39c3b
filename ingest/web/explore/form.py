"""What the form offers for a dataset: its columns, a filter's values, and ready questions."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ingest.analysis import names
from ingest.analysis.columns import Column, Columns
from ingest.analysis.messages import heading
from ingest.analysis.session import Session
from ingest.web.explore.answer import Choices, Field, Form, Ready
from ingest.web.explore.masking import Masks
from ingest.web.language import LANGUAGE
from ingest.web.language import gettext as _

# Brazil's municipalities fit.
_MOST_CHOICES = 6000
_FEW_VALUES, _MOST_READY = 30, 6
_NUMERIC = ("int", "uint", "float", "double", "decimal")


def form_of(columns: Columns, masks: Masks, datasets: Sequence[str]) -> Form:
    fields = list(_fields(columns, masks))
    ready = islice(_ready(columns, masks, fields, datasets), _MOST_READY)
    masked = [it.name for it in masks.own if masks.hides(it)]
    return Form(fields, masked, list(ready), bool(columns.system.files_by))


def choices_of(session: Session, columns: Columns, column: Column, form: Form) -> Choices:
    """Within a session that reads the dataset."""
    unlisted = Field(column.name, column.name, None, "own")
    field = next((it for it in form.fields if it.name == column.name), unlisted)
    label = columns.label_of(column)
    query = (
        f"SELECT {column.quoted}::VARCHAR, {f'max({label.quoted})' if label else 'NULL'} "
        f"FROM {columns.table_sql([column])} WHERE {column.quoted} IS NOT NULL "
        f"GROUP BY {column.quoted} ORDER BY {column.quoted} LIMIT {_MOST_CHOICES + 1}"
    )
    is_amount = field.is_quantity or column.name == "age_years" or column.type.startswith("date")
    rows = [] if is_amount else session.rows(query)
    labels = {code: text or "" for code, text in rows if code and len(rows) <= _MOST_CHOICES}
    if column.role == "sex":
        labels = {code: heading(f"sex-{code}", LANGUAGE.get()) for code in labels}
    elif naming := names.naming(session, columns, column, None):
        labels = {code: str(naming.name_of(code) or "") for code in labels}
    return Choices(field, labels, "string" in column.type)


def _fields(columns: Columns, masks: Masks) -> Iterator[Field]:
    for choice in columns.choices(LANGUAGE.get()):
        column = columns.all[choice.name]
        is_label = choice.name in columns.decoded.keys and choice.name.endswith("_label")
        if masks.hides(column) or is_label or choice.name.startswith("_"):
            continue
        sample = masks.samples.get(choice.name)
        is_number = column.type.startswith(_NUMERIC) or bool(
            sample and all(re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", it) for it in sample)
        )
        is_quantity = is_number and bool(column.stored) and not (choice.has_label or column.instead)
        kind = "own" if column.stored else "common"
        yield Field(
            choice.name,
            choice.heading,
            choice.description,
            kind,
            is_quantity or choice.name == "age_years",
        )
        yield from (Field(name, name, None, "grouping") for name in choice.groupings)


def _ready(
    columns: Columns, masks: Masks, fields: Sequence[Field], datasets: Sequence[str]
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
    if columns.state_is_residence and "ref/population" in datasets:
        offers.insert(
            1, Ready(_("Rate per 100,000 people, by year"), {"by": "year", "rate": "100000"})
        )
    for offer in offers:
        if common >= {*offer.query["by"].split(","), offer.query.get("across", "year")}:
            yield offer
    if not columns.groups:
        for field in fields:
            is_few = 1 < len(masks.samples.get(field.name, ())) <= _FEW_VALUES
            if is_few and not field.is_quantity and "," not in field.name:
                yield Ready(_("By %(column)s", column=field.name), {"by": field.name})
        yield Ready(_("The number of rows"), {"measure": "count"})
