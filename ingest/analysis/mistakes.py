"""Conditions that are valid SQL, but would count other records than their writer means."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from ingest.analysis import derived, places
from ingest.analysis.columns import Columns
from ingest.analysis.conditions import Comparison, Term
from ingest.analysis.messages import RefusalError
from ingest.analysis.session import Session
from ingest.decoding.columns import DATE, NUMBER
from ingest.formats.datasus.references import STATE_BY_CODE

_VALUES = {"sex": ("F", "M"), "icd_block": derived.ICD_BLOCKS, **derived.ORDERS}
_FORMS = {"icd_category": ("[A-Z][0-9]{2}", "I21"), "municipality": ("[0-9]{6}", "140010")}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?")
_YEARS_OF_FILES = ("NU_ANO", "ANO_CMPT")


def refuse(session: Session, columns: Columns, terms: Sequence[Term]) -> None:
    named = {column.stored for term in terms for column in term.columns}
    for unit, amount in columns.split_ages:
        if amount in named and unit not in named:
            raise RefusalError("age-code", column=amount)
    for term in terms:
        for one in term.comparisons:
            _refuse_order_of_text(columns, one)
            if columns.groups and not (one.column.stored or one.is_order):
                _refuse_unknown_values(session, columns, one)
            if columns.is_icd(one.column):
                _refuse_categories(columns, one)
            if one.column.instead and not term.is_negative:
                _refuse_lacking_files(columns, one)


def _refuse_order_of_text(columns: Columns, compared: Comparison) -> None:
    """As text, 950 comes after 2500, 5-9 after 30-34, and IX before V."""
    column = compared.column
    if not compared.is_order or "string" not in column.type:
        return
    instead = {"age_group": "age_years", "icd_chapter": "icd_category"}.get(column.name)
    # DATASUS writes codes in a fixed width, so they compare rightly as text.
    texts = () if columns.groups else compared.values
    is_number = compared.has_number or any(map(_NUMBER.fullmatch, texts))
    is_date = any(map(_DATE.fullmatch, texts))
    if added := columns.added_to(column, NUMBER) or columns.added_to(column, DATE):
        instead = added.name
    elif is_number:
        is_age = column.instead == "age_years"
        instead = "age_years" if is_age else f"TRY_CAST({column.quoted} AS DOUBLE)"
    elif is_date:
        instead = f"strptime({column.quoted}, '%d/%m/%Y')"
    if instead in columns.all or is_number or is_date:
        raise RefusalError("order-of-text", column=column.name, instead=instead)


def _refuse_unknown_values(session: Session, columns: Columns, compared: Comparison) -> None:
    name = compared.column.name
    known: Collection[str] = _VALUES.get(name, ())
    if name in places.STATE_COLUMNS:
        known = sorted({*STATE_BY_CODE.values(), *columns.partition_values("state")})
    elif name in places.LISTED_COLUMNS and places.is_listed(columns):
        known = session.values(f"SELECT {name} FROM {places.PLACES} WHERE {name} IS NOT NULL")
    for value in compared.values:
        if known and value not in known:
            nearest = get_close_matches(value, dict.fromkeys(known), cutoff=0)
            raise RefusalError("no-such-value", column=name, value=value, examples=nearest)
        if name in _FORMS and not re.fullmatch(_FORMS[name][0], value):
            raise RefusalError("no-such-value", column=name, value=value, examples=_FORMS[name][1])


def _refuse_categories(columns: Columns, compared: Comparison) -> None:
    """The files write I21.9 as I219, which neither equals I21 nor lies between I20 and I21."""
    column, values = compared.column, compared.values
    if wrong := [one for one in values if not re.fullmatch("[A-Z0-9]+", one)]:
        raise RefusalError("no-such-value", column=column.name, value=wrong[0], examples="I219")
    if compared.operator in ("COMPARE_GREATERTHANOREQUALTO", "COMPARE_LESSTHAN"):
        return
    label = columns.labeller(column)
    for value in values[-1:] if compared.is_order else values:
        subcategories = [f"{value}{digit}" for digit in range(10) if len(value) == 3]
        if label and any(map(label, subcategories)) and set(values).isdisjoint(subcategories):
            raise RefusalError("category-for-code", column=column.name, value=value)


def _refuse_lacking_files(columns: Columns, compared: Comparison) -> None:
    """Only a condition on `municipality` or `year` is checked against the lake's files."""
    column, is_lacking = compared.column, False
    if column.stored in _YEARS_OF_FILES and (len(compared.values) > 1 or not compared.is_order):
        is_lacking = not columns.partition_values("year").issuperset(compared.values)
    elif column.instead == "municipality" and columns.state_is_residence and not compared.is_order:
        states = {STATE_BY_CODE.get(value[:2]) for value in compared.values} - {None}
        is_lacking = not states <= columns.partition_values("state")
    if is_lacking:
        raise RefusalError("zero-or-lacking", column=column.name, instead=column.instead)
