"""The municipalities, and which of their states a condition asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

from ingest.analysis.columns import Columns
from ingest.analysis.conditions import Term, all_of
from ingest.analysis.messages import RefusalError
from ingest.analysis.session import Session
from ingest.decoding.catalogue import MUNICIPALITIES
from ingest.formats.datasus.references import STATE_BY_CODE

# A condition that holds here too, such as `state <> 'SP'`, names no state.
NOWHERE = "ZZ"
STATE_COLUMNS = {"state", "residence_state"}
LISTED_COLUMNS = {"municipality_name", "health_region", "health_region_name"}

PLACES = (
    "(SELECT municipality, name AS municipality_name, state, state AS residence_state, "
    f'health_region, health_region_name, status FROM "{MUNICIPALITIES}")'
)
STATES = (
    "(SELECT state, state AS residence_state FROM "
    f"unnest({sorted(STATE_BY_CODE.values())}) AS states(state))"
)


def is_listed(columns: Columns) -> bool:
    """Whether the lake has the table of municipalities."""
    return any(one["dataset"] == MUNICIPALITIES for one in columns.decoded.code_tables)


def require_list(columns: Columns) -> None:
    if not is_listed(columns):
        raise RefusalError(
            "no-reference", dataset=MUNICIPALITIES, source=f"datasus:{MUNICIPALITIES}"
        )


def terms_on_place(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if {column.role for column in term.columns} == {"place"}]


def named_states(session: Session, columns: Columns, terms: Sequence[Term]) -> set[str] | None:
    """The states of the homes that the conditions allow, or None if they allow any."""
    if not (terms := terms_on_place(terms)):
        return None
    nowhere = (
        f"SELECT '{NOWHERE}' AS state, state AS residence_state, '999999' AS municipality, "
        "'99999' AS health_region, state AS municipality_name, state AS health_region_name"
    )
    needs_list = any(term.names - STATE_COLUMNS for term in terms)
    if needs_list:
        require_list(columns)
    # The states alone stand for the events whose municipality is unknown.
    tables = [nowhere, f"FROM {STATES}", *([f"FROM {PLACES}"] if needs_list else [])]
    table = " UNION ALL BY NAME ".join(tables)
    states = set(session.values(f"SELECT DISTINCT state FROM ({table}) WHERE {all_of(terms)}"))
    if not states:
        raise RefusalError("no-such-place", condition=all_of(terms))
    is_open = NOWHERE in states or states >= set(STATE_BY_CODE.values())
    return None if is_open else states - {None}


def state_in(cell: Mapping[str, Any]) -> str | None:
    """The code of a municipality or a health region starts with that of its state."""
    code = cell.get("municipality") or cell.get("health_region") or ""
    state: str | None = cell.get("state") or cell.get("residence_state")
    return state or STATE_BY_CODE.get(code[:2])
