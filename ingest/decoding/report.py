"""What `ingest codes` shows: how much of a dataset has labels, and where each label came from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from ingest.core.errors import UsageError
from ingest.core.text import some_of, suggest
from ingest.core.value import Value
from ingest.decoding.code_tables import Label
from ingest.decoding.columns import LABEL, FileRules, Key
from ingest.decoding.descriptions import MODEL_WRITTEN, describe
from ingest.decoding.labels import file_name
from ingest.decoding.rule import count_cells
from ingest.decoding.table import DecodedTable, cells_in, period_of
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import DataFile
from ingest.lake.query.store_files import batches
from ingest.lake.storage.base import Store, each

# A column, a file, the cells that make a code there, and how many rows have them.
_Count = tuple[str, DataFile, tuple[str, ...], int]


class ColumnCodes(Value):
    """The counts are None for a column that has no label.

    They leave out blanks, and the codes that only fill an unused field.
    """

    name: str
    description: str | None
    description_source: str | None
    code_tables: tuple[str, ...] = ()
    cells: int | None = None
    labelled: int | None = None
    labelled_share: float | None = None


class DatasetCodes(Value):
    """`labelled_share` is over the columns that are meant to have a label."""

    dataset: str
    labelled_share: float | None
    columns: tuple[ColumnCodes, ...]


class CodeCount(Value):
    """`official_label` and `override_source` are set if our own words replace the kit's."""

    code: str | None
    label: str | None
    count: int
    kit: str | None = None
    file: str | None = None
    line: int | None = None
    official_label: str | None = None
    override_source: str | None = None


class CodeList(Value):
    """`groupings` are the other tables that the kit has for the column."""

    dataset: str
    column: str
    description: str | None
    description_source: str | None
    codes: tuple[CodeCount, ...]
    groupings: tuple[str, ...]


def of_dataset(store: Store, table: DecodedTable) -> DatasetCodes:
    coded = [key.column for key in table.keys.values() if key.kind == LABEL]
    cells, labelled = Counter[str](), Counter[str]()
    for column, data_file, texts, rows in _counts(store, table, coded):
        if (rules := table.rules_of(data_file)) and any(map(str.strip, texts)):
            rule = rules.rule(Key(LABEL, column), *period_of(data_file))
            if rule and rule.value(*texts):
                labelled[column] += rows
            elif rule and (
                not "".join(texts).strip("0") or texts[0] in rules.era.fillers.get(column, ())
            ):
                continue
            cells[column] += rows
    columns = []
    for name in _own_columns(table):
        entry = _described(table, name)
        if (column := name.upper()) in coded:
            chosen = filter(None, (rules.labels.choose(column) for rules in table.rules))
            entry |= {
                "code_tables": tuple(dict.fromkeys(one.name.partition(":")[0] for one in chosen)),
                "cells": cells[column],
                "labelled": labelled[column],
                "labelled_share": _share(labelled[column], cells[column]),
            }
        columns.append(ColumnCodes.model_validate({"name": name, **entry}))
    share = _share(labelled.total(), cells.total())
    return DatasetCodes(
        dataset=table.snapshot.dataset, labelled_share=share, columns=tuple(columns)
    )


def of_column(store: Store, table: DecodedTable, wanted: str, grouping: str | None) -> CodeList:
    """With `grouping`, the labels come from that table of the kit instead of the usual one."""
    name = _column_named(table, wanted)
    column = name.upper()
    groupings = sorted({one for rules in table.rules for one in rules.labels.groupings(column)})
    if grouping is not None:
        grouping = _grouping_named(grouping, groupings, name)
    counts = Counter[tuple[str, Label | None]]()
    for _, data_file, texts, rows in _counts(store, table, [column]):
        label, rules = None, table.rules_of(data_file)
        if rules and rules.inputs(Key(LABEL, column)):
            label = _label(rules, data_file, column, grouping, texts)
        counts["+".join(texts).strip("+"), label] += rows
    codes = [
        CodeCount(
            code=code or None,
            count=rows,
            label=label.text if label else None,
            kit=label.kit if label else None,
            file=label.file if label else None,
            line=label.line if label else None,
            official_label=label.official if label else None,
            override_source=label.override_source if label else None,
        )
        for (code, label), rows in sorted(counts.items(), key=lambda item: item[0][0])
    ]
    return CodeList.model_validate(
        {"dataset": table.snapshot.dataset, "column": name, "codes": codes, "groupings": groupings}
        | _described(table, name)
    )


def _label(
    rules: FileRules, data_file: DataFile, column: str, grouping: str | None, texts: Sequence[str]
) -> Label | None:
    if grouping:
        chosen = rules.labels.groupings(column).get(grouping)
        return chosen.load().label(rules.code_reader(column, chosen)(*texts)) if chosen else None
    label = rules.labeller(column, rules.edition(column, *period_of(data_file)))
    return label(*texts) if label else None


def _counts(store: Store, table: DecodedTable, columns: Sequence[str]) -> Iterator[_Count]:
    def of_file(data_file: DataFile) -> list[_Count]:
        rules = table.rules_of(data_file)
        inputs = {one: (rules and rules.inputs(Key(LABEL, one))) or [one] for one in columns}
        needed = set(chain.from_iterable(inputs.values()))
        counts = Counter[tuple[str, tuple[str, ...]]]()
        for batch in batches(store, data_file, needed):
            for column, names in inputs.items():
                for texts, rows in count_cells(cells_in(batch, names)):
                    counts[column, tuple(texts)] += rows
        return [(column, data_file, texts, rows) for (column, texts), rows in counts.items()]

    return chain.from_iterable(each(store, of_file, table.snapshot.files if columns else ()))


def _described(table: DecodedTable, column: str) -> dict[str, object]:
    groups = [rules.era.group for rules in table.rules] or [table.snapshot.dataset]
    if text := describe(groups[0], column.upper()):
        return {"description": text, "description_source": MODEL_WRITTEN}
    title = next(filter(None, (rules.labels.title(column.upper()) for rules in table.rules)), None)
    return {"description": title, "description_source": title and "DEF"}


def _own_columns(table: DecodedTable) -> list[str]:
    return [column.name for column in MergedSchema(table.snapshot).columns]


def _column_named(table: DecodedTable, wanted: str) -> str:
    names = {name.upper(): name for name in _own_columns(table)}
    if name := names.get(wanted.upper()) or names.get(wanted.removesuffix(LABEL).upper()):
        return name
    hint = suggest(wanted, names.values())
    raise UsageError(
        f"{table.snapshot.dataset} has no column {wanted!r}.{hint} Leave it out to list them all."
    )


def _grouping_named(wanted: str, groupings: Sequence[str], column: str) -> str:
    for name in groupings:
        if wanted.upper() in (name, file_name(name).rpartition(".")[0]):
            return name
    known = f"It has {some_of(groupings, 40)}." if groupings else "The kit has none for it."
    raise UsageError(f"{column} has no grouping {wanted!r}. {known}")


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
