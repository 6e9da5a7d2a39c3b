"""The rules of each group and era, read from catalogue.toml and overrides.toml."""

import hashlib
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

# Raise it when the code gives other decoded values from the same catalogue and code tables.
RULES_VERSION = 2

MUNICIPALITIES = "ref/municipalities"
ICD10 = "ref/icd10"
FACILITIES = "ref/facilities"
SIGTAP = "sigtap"
CNES_BASE = "cnes/base"
# The datasets that serve decoding start with one of these.
CODE_TABLE_PREFIXES = ("ref/", "kit/", SIGTAP)

_UNIT_ID = re.compile(r"datasus:(\w+/\w+)/\w\w/(\d{4})(?:-(\d\d))?")
_BY_COLUMN = ("labels", "own_labels", "fillers", "numbers")


class AgeRule(NamedTuple):
    """A unit and then an amount, in one column of `digits` places or in two. Else plain years."""

    columns: Sequence[str]
    units: Mapping[str, str] | None = None
    digits: int = 0
    unknown: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Era:
    """The rules that a group follows for some periods.

    From `event_date` to `diagnosis`, the first column that a file has is used. None means that
    the group has no such decoded column.
    """

    group: str
    kits: Sequence[str] = ()
    definitions: Sequence[str] = ()
    follows_definitions: bool = True
    generic_definition: str | None = None
    not_generic: Sequence[str] = ()
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    own_labels: Mapping[str, str] = field(default_factory=dict)
    fillers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    procedures: Sequence[str] = ()
    facilities: Sequence[str] = ()
    needs_cnes_base: bool = False
    joined: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    numbers: Mapping[str, Sequence[int]] = field(default_factory=dict)
    dates: Sequence[str] = ()
    date_formats: Sequence[str] = ()
    sexes: Mapping[str, str] = field(default_factory=dict)
    event_date: Sequence[str] | None = None
    onset_date: Sequence[str] | None = None
    age: Sequence[AgeRule] | None = None
    sex: Sequence[str] | None = None
    residence: Sequence[str] | None = None
    diagnosis: Sequence[str] | None = None

    @property
    def kit_datasets(self) -> list[str]:
        return [f"kit/{kit}" for kit in self.kits]

    def register_of(self, column: str) -> str:
        """The key that lists the column, or nothing."""
        return next((key for key in ("procedures", "facilities") if column in vars(self)[key]), "")

    def is_date(self, column: str) -> bool:
        return any(fnmatchcase(column, pattern) for pattern in self.dates)


class Override(NamedTuple):
    official: str
    label: str
    source: str


class OwnTable(NamedTuple):
    source: str
    labels: Mapping[str, str]


def era_of(unit_id: str) -> Era | None:
    """None unless a `datasus:` source listed the unit, and its group has rules."""
    found = _UNIT_ID.fullmatch(unit_id)
    return _era_at(found[1], int(found[2] + (found[3] or "01"))) if found else None


def sources_for(unit_id: str) -> list[str]:
    """What must be mirrored to decode this unit."""
    if not (era := era_of(unit_id)):
        return []
    names = [*era.kit_datasets, MUNICIPALITIES, ICD10]
    if era.procedures:
        names.append(f"{SIGTAP}?period={unit_id.rpartition('/')[2]}")
    if era.needs_cnes_base:
        names.append(FACILITIES)
    return [f"datasus:{name}" for name in names]


def joined(sources: Iterable[str]) -> list[str]:
    """One source for all the months of SIGTAP, so that its server is asked once."""
    filters: dict[str, list[str]] = {}
    for name, _, query in (source.partition("?") for source in sources):
        filters.setdefault(name, []).append(query)
    return [f"{name}?{'&'.join(some)}".rstrip("?") for name, some in filters.items()]


def stand_ins(reference: str) -> Sequence[str]:
    tables: Mapping[str, Sequence[str]] = _document("catalogue")["stand_ins"]
    return tables.get(reference, ())


def overrides(dataset: str, file_name: str) -> dict[str, Override]:
    """By code, for one table of a kit."""
    return {
        code: Override(official, label, entry["source"])
        for entry in _document("overrides")["overrides"]
        if dataset.removeprefix("kit/") in entry["kit"].split()
        and entry["table"].casefold() == file_name.casefold()
        for code, (official, label) in entry["labels"].items()
    }


def own_table(name: str) -> OwnTable:
    return OwnTable(**_document("overrides")["own"][name])


def fingerprint() -> str:
    rules = [RULES_VERSION, _document("catalogue"), _document("overrides")]
    return hashlib.sha256(repr(rules).encode()).hexdigest()


@cache
def _document(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _era_at(group: str, period: int) -> Era | None:
    blocks = tuple(
        number
        for number, block in enumerate(_document("catalogue")["rules"])
        if block.get("first", period) <= period <= block.get("last", period)
        and any(fnmatchcase(group, pattern) for pattern in block["groups"])
    )
    return _merged(group, blocks) if blocks else None


@cache
def _merged(group: str, blocks: tuple[int, ...]) -> Era:
    catalogue = _document("catalogue")
    rules: dict[str, Any] = {key: {} for key in _BY_COLUMN}
    for number in blocks:
        for key, value in catalogue["rules"][number].items():
            if key in _BY_COLUMN:
                rules[key] |= {
                    name: rule for names, rule in value.items() for name in names.split()
                }
            elif key == "age":
                units = catalogue["age_units"]
                rules[key] = [
                    AgeRule(**one | {"units": units.get(one.get("units"))}) for one in value
                ]
            elif key not in ("groups", "first", "last"):
                rules[key] = value
    return Era(group, **rules)
