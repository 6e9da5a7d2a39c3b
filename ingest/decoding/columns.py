"""The decoded columns of one file: what each reads, and the rule that gives its value."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa

from ingest.decoding import catalogue, values
from ingest.decoding.catalogue import Era
from ingest.decoding.code_tables import CodeTable, Label
from ingest.decoding.labels import ChosenTable, EraLabels
from ingest.decoding.rule import Rule
from ingest.formats.datasus.icd10 import chapter_of
from ingest.lake.metadata.manifest import Schema

LABEL, DATE, NUMBER = "_label", "_date", "_number"
_TEXT, _WHOLE = pa.string(), pa.int32()
# By the end of the name, or by all of it.
TYPES: dict[str, pa.DataType] = {
    LABEL: _TEXT,
    DATE: pa.date32(),
    NUMBER: _WHOLE,
    "event_date": pa.date32(),
    "epi_year": _WHOLE,
    "epi_week": _WHOLE,
    "onset_date": pa.date32(),
    "onset_year": _WHOLE,
    "onset_week": _WHOLE,
    "age_years": _WHOLE,
    "sex": _TEXT,
    "municipality": _TEXT,
    "municipality_name": _TEXT,
    "icd_chapter": _TEXT,
}
_EVENT = ("event_date", "epi_year", "epi_week")
_ONSET = ("onset_date", "onset_year", "onset_week")
_FROM_DATES = (DATE, *_EVENT, *_ONSET)
_MUNICIPALITY_DIGITS = 6
_SHORT_CODE = 2


class Key(NamedTuple):
    """One of `TYPES`, and for a suffix the file's column, in upper case."""

    kind: str
    column: str = ""


class FileRules:
    """The rules for the files that share an era and a schema."""

    def __init__(self, era: Era, labels: EraLabels, schema: Schema) -> None:
        self.labels = labels
        self.era = era
        self._types = {name.upper(): kind for name, kind in schema}
        self._rules: dict[tuple[Key, int | None], Rule | None] = {}

    def keys(self) -> Iterator[Key]:
        """Found without reading a code table."""
        era = self.era
        for column, kind in self._types.items():
            if not kind.startswith(("string", "large_string", "int", "null")):
                continue
            if self.labels.has_label(column):
                yield Key(LABEL, column)
            if era.is_date(column):
                yield Key(DATE, column)
            if column in era.numbers:
                yield Key(NUMBER, column)
        yield from (Key(name) for name, columns in self._common.items() if columns is not None)

    def rule(self, key: Key, year: int = 0, month: int = 0) -> Rule | None:
        """None if these files cannot give the column.

        Only dates depend on the file's year, and only a register's names on its month.
        """
        when = year if key.kind in _FROM_DATES else self.edition(key.column, year, month)
        if (key, when) not in self._rules:
            self._rules[key, when] = self._rule(key, when) if key in self._keys else None
        return self._rules[key, when]

    def edition(self, column: str, year: int, month: int) -> int | None:
        register = self.labels.register(column)
        return register.edition(100 * year + month) if register else None

    def labeller(self, column: str, edition: int | None) -> Callable[..., Label | None] | None:
        """Asks that edition of the column's register first, then the kit, then our own table."""
        chosen, register = self.labels.choose(column), self.labels.register(column)
        own = catalogue.own_table(name) if (name := self.era.own_labels.get(column)) else None
        if not (chosen or own or edition is not None):
            return None
        fillers = self.era.fillers.get(column, ())
        table, read = (chosen.load(), self.code_reader(column, chosen)) if chosen else (None, str)

        def label(*cells: str) -> Label | None:
            if (code := cells[0].strip()) in fillers:
                return None
            if register and edition is not None and (named := register.label(edition, code)):
                return named
            if own and code in own.labels and not (table and code in table.codes):
                return Label(own.labels[code], None, None, None, override_source=own.source)
            return table.label(read(*cells)) if table else None

        return label

    def likely_cells(self, key: Key, years: Collection[int]) -> list[tuple[str, ...]]:
        """What most rows have in the rule's inputs. None of it depends on a file's period."""
        inputs, era = self.inputs(key), self.era
        if len(inputs) != 1:
            return [(unit, str(amount)) for unit in "012345" for amount in range(100) if inputs]
        cells: Iterable[str] = ()
        if key.kind in _FROM_DATES:
            is_text = self._types[inputs[0]].endswith("string")
            form = next((one for one in era.date_formats if is_text and "YYYY" in one), values.ISO)
            cells = values.days_written(form, years)
        elif key.kind == "sex":
            cells = [*era.sexes, *"09I"]
        elif key.kind == "age_years":
            age = next(rule for rule in era.age or () if rule.columns == inputs)
            width = max(age.digits - 1, 2)
            cells = (f"{unit}{n:0{width}}" for unit in age.units or [""] for n in range(130))
        elif not self.labels.register(inputs[0]) and (chosen := self.labels.choose(inputs[0])):
            table = chosen.load()
            numbers = range(10**table.width if table.width <= _SHORT_CODE else 0)
            cells = [*table.codes, *(f"{number:0{table.width}}" for number in numbers)]
        return [(cell,) for cell in dict.fromkeys(cells) if cell]

    def inputs(self, key: Key) -> Sequence[str]:
        if key.column:
            names = list(
                self.era.joined.get(key.column, [key.column]) if key.kind == LABEL else [key.column]
            )
            return names if self._types.keys() >= set(names) else []
        if key.kind == "age_years":
            ages = (rule.columns for rule in self.era.age or ())
            return next((names for names in ages if self._types.keys() >= set(names)), [])
        return [name for name in self._common[key.kind] or () if name in self._types][:1]

    def code_reader(self, column: str, chosen: ChosenTable) -> Callable[..., str]:
        """Gives the code that the table reads in a row's cells."""
        table, skipped = chosen.load(), chosen.start - 1
        if widths := self.era.joined.get(column):
            return partial(_joined_code, table, list(widths.values()))
        is_number = self._types[column].startswith("int")
        return lambda cell: table.code_of(cell[skipped:], is_number)

    @cached_property
    def _keys(self) -> set[Key]:
        return set(self.keys())

    @cached_property
    def _common(self) -> Mapping[str, Sequence[Any] | None]:
        era = self.era
        return {
            **dict.fromkeys(_EVENT, era.event_date),
            **dict.fromkeys(_ONSET, era.onset_date),
            "age_years": era.age,
            "sex": era.sex,
            **dict.fromkeys(("municipality", "municipality_name"), era.residence),
            "icd_chapter": era.diagnosis,
        }

    def _rule(self, key: Key, when: int | None) -> Rule | None:
        if not (inputs := self.inputs(key)):
            return None
        if key.kind in (LABEL, "municipality_name"):
            if not (label := self.labeller(inputs[0], when)):
                return None
            return Rule(inputs, _TEXT, lambda *cells: (found := label(*cells)) and found.text)
        value = self._value(key.kind, inputs, when or 0)
        return Rule(inputs, TYPES[key.kind], lambda *cells: value(*map(str.strip, cells)))

    def _value(self, kind: str, inputs: Sequence[str], year: int) -> Callable[..., object]:
        era = self.era
        as_date = partial(values.parse_date, formats=era.date_formats, file_year=year)
        if kind.endswith(DATE):
            return as_date
        if kind in _FROM_DATES:
            part = int(kind.endswith("_week"))
            return lambda cell: (day := as_date(cell)) and values.epidemiological_week(day)[part]
        if kind == NUMBER:
            return partial(values.number, unknown=era.numbers[inputs[0]])
        if kind == "age_years":
            age = next(rule for rule in era.age or () if rule.columns == inputs)
            return lambda *cells: values.age_in_years(cells, age)
        if kind == "sex":
            return era.sexes.get
        if kind == "municipality":
            chosen = self.labels.choose(inputs[0])
            return partial(_municipality, chosen.load() if chosen else None)
        return lambda cell: (chapter := chapter_of(cell)) and chapter.number


def _joined_code(table: CodeTable, widths: Sequence[int], *cells: str) -> str:
    """A code that runs over several fields, such as `4` and ` 5` for five years."""
    if not all(cells):
        return ""
    fields = zip(cells, widths, strict=True)
    return table.code_of("".join(cell.strip().zfill(width) for cell, width in fields))


def _municipality(table: CodeTable | None, cell: str) -> str | None:
    """An old code, such as that of a district of Brasília, gives today's."""
    if len(cell) not in (_MUNICIPALITY_DIGITS, _MUNICIPALITY_DIGITS + 1) or not values.is_digits(
        cell
    ):
        return None
    code = cell[:_MUNICIPALITY_DIGITS]
    return (table and table.current_code(code)) or code
