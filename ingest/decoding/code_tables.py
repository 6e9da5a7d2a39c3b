"""The code tables that a lake holds, as of some moment. Each is read when it is first needed."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ingest.core.errors import PermanentError
from ingest.decoding import catalogue
from ingest.decoding.catalogue import ICD10, Override
from ingest.decoding.values import is_digits
from ingest.formats.datasus.icd10 import whole_names
from ingest.lake.query import snapshot
from ingest.lake.query.export import copy_checked
from ingest.lake.query.snapshot import DataFile
from ingest.lake.storage.base import Store

_ICD_TABLE = re.compile(r"cid10\.dbf", re.IGNORECASE)


class Label(NamedTuple):
    """A label and where it came from. `override_source` is set if the words are ours."""

    text: str
    kit: str | None
    file: str | None
    line: int | None
    official: str | None = None
    override_source: str | None = None


class BoundTable(NamedTuple):
    """One line of a DEF. A column that TabWin sums has no `code_table`."""

    definition: str
    pattern: str | None
    title: str
    column_name: str
    start: int
    code_table: str | None


class CodeTable:
    """Finds the last line that matches a code, as TabWin does. `rows` are in the file's order."""

    def __init__(
        self, rows: pa.Table, width: int, comparison: str, overrides: Mapping[str, Override]
    ) -> None:
        self.width = width
        self._rows = rows
        self._comparison = comparison
        self._overrides = overrides
        self._single: dict[str, int] = {}
        self._ranges: list[tuple[int, str, str]] = []
        self._rest: list[tuple[int, str]] = []
        codes = zip(_cells(rows, "first_code"), _cells(rows, "last_code"), strict=True)
        for row, (first, last) in enumerate(codes):
            # CNES ends some tables with ` -99`, for the rest. If it won, no other line would.
            if not first and last in ("9" * width, "Z" * width):
                self._rest.insert(0, (row, last))
            elif first != last or comparison == "bands":
                self._ranges.append((row, self._padded(first), self._padded(last)))
            else:
                self._single[first] = row
                if comparison == "digits" and first and not first[0].isalpha():
                    self._single[self._padded(first)] = row

    def code_of(self, cell: str, is_number: bool = False) -> str:
        """The part of a cell that the table reads. A number stands at the right of its field."""
        code = cell[: self.width].strip()
        if is_number and code and code not in self._single:
            return code.zfill(self.width)
        is_spaced = self._comparison == "digits" and code and cell.startswith(" ")
        code = cell[: self.width] if is_spaced else code
        return code.replace(" ", "0") if self._comparison == "digits" else code

    def text(self, code: str) -> str | None:
        label = self.label(code)
        return label.text if label else None

    def label(self, code: str) -> Label | None:
        if (row := self._row_of(code)) is None:
            return None
        (kit, file), line = self._origin, self._lines[row]
        text, better = self._texts[row], self._overrides.get(code)
        if better and better.official == text:
            return Label(better.label, kit, file, line, text, better.source)
        return Label(text, kit, file, line)

    @property
    def codes(self) -> Collection[str]:
        """Those that it lists one by one, and not in a range."""
        return self._single.keys()

    def current_code(self, code: str) -> str | None:
        """The first code on the line that has this one. Any others there are its old names."""
        if (row := self._row_of(code)) is None:
            return None
        return self._first_codes[self._lines[row]]

    @cached_property
    def _texts(self) -> list[str]:
        return _cells(self._rows, "label")

    @cached_property
    def _origin(self) -> list[str]:
        return [self._rows[name][0].as_py() for name in ("kit", "file")]

    @cached_property
    def _lines(self) -> list[int]:
        return _cells(self._rows, "line")

    @cached_property
    def _first_codes(self) -> dict[int, str]:
        return dict(zip(self._lines[::-1], _cells(self._rows, "first_code")[::-1], strict=True))

    def _padded(self, code: str) -> str:
        # Some tables of ICD codes are not marked as text. `A50` there is not `0A50`.
        if self._comparison == "digits" and code and not code[0].isalpha():
            return code.replace(" ", "0").zfill(self.width)
        return code.ljust(self.width)

    def _row_of(self, code: str) -> int | None:
        if self._comparison == "bands":
            return self._band_of(code)
        found = self._single.get(code)
        # TabWin would fill such a code from the next field, which the lake cannot line up.
        if is_digits(code) and len(code) < self.width:
            return found
        padded = code.ljust(self.width)
        for row, first, last in reversed(self._ranges):
            if found is not None and row < found:
                break
            if first <= padded <= last or (not code and self._is_catch_all(first, last)):
                return row
        return (
            found
            if found is not None
            else next((r for r, last in self._rest if padded <= last), None)
        )

    def _is_catch_all(self, first: str, last: str) -> bool:
        """TabWin takes a blank for zero. That is harmless only where any number would match."""
        return self._comparison == "digits" and (first, last) == (
            "0" * self.width,
            "9" * self.width,
        )

    def _band_of(self, code: str) -> int | None:
        value = _decimal(code)
        limits = [(_decimal(last), row) for row, _, last in self._ranges]
        above = [
            (limit, row)
            for limit, row in limits
            if limit is not None and value is not None and value <= limit
        ]
        return min(above)[1] if above else None


class Mirrored:
    """One mirrored kit or reference table. It is false if the lake had none at that moment."""

    def __init__(self, store: Store, dataset: str, as_of: datetime | None) -> None:
        self.dataset = dataset
        self._store = store
        taken = snapshot.take(store, dataset, as_of)
        self.findings = taken.findings
        self.files = {
            data_file.output.table: data_file
            for data_file in taken.files
            if data_file.manifest.unit_id == f"datasus:{dataset}"
        }
        self._code_tables: dict[str, CodeTable] = {}
        self._parquet: dict[str | None, pa.Buffer] = {}
        self._loading = Lock()

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def provenance(self) -> dict[str, object]:
        return provenance_of(next(iter(self.files.values())))

    def bindings(self, definitions: Iterable[str]) -> list[BoundTable]:
        rows = self._bindings.filter(
            pc.field("definition").isin(pa.array(definitions, pa.string()))
        )
        return list(map(BoundTable, *rows.to_pydict().values()))

    @cached_property
    def patterns(self) -> dict[str, str | None]:
        """Each DEF, and the names of the data files that it is for."""
        columns = self._bindings.select(["definition", "pattern"]).to_pydict().values()
        return dict(zip(*columns, strict=True))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, str]]:
        """The width and the comparison of each code table that the kit has."""
        rows = self._read("tables").to_pylist()
        return {row["code_table"]: (row["width"], row["comparison"]) for row in rows}

    def code_table(self, name: str) -> CodeTable:
        """A reference table is one code table, named as its dataset."""
        with self._loading:
            if name not in self._code_tables:
                is_reference = name == self.dataset
                self._code_tables[name] = self._reference() if is_reference else self._load(name)
        return self._code_tables[name]

    @cached_property
    def _bindings(self) -> pa.Table:
        return self._read("bindings", columns=list(BoundTable._fields))

    def _load(self, name: str) -> CodeTable:
        rows = self._read("codes", filters=pc.field("code_table") == name)
        if _ICD_TABLE.match(posixpath.basename(name)):
            rows = _with_whole_names(rows, "first_code", "label")
        overrides = catalogue.overrides(self.dataset, posixpath.basename(name))
        return CodeTable(rows, *self.shapes[name], overrides)

    def _reference(self) -> CodeTable:
        is_icd = self.dataset == ICD10
        columns = ["code", "description"] if is_icd else ["municipality", "name", "former_codes"]
        former, current = [], []
        stored = self._read(None, columns=columns)
        if is_icd:  # A lake may hold the fragments that an earlier release stored.
            stored = _with_whole_names(stored, *columns)
        records = zip(*stored.to_pydict().values(), strict=True)
        for line, (code, label, *aliases) in enumerate(records, 1):
            current.append((code, code, label, line))
            # A category with no subcategories is sometimes filled out with an X.
            others = f"{code}X" if is_icd and len(code) == 3 else "".join(filter(None, aliases))
            for item in filter(None, map(str.strip, others.split(","))):
                first, _, last = item.partition("-")
                former.append((first, last or first, label, line))
        # A row's own code comes first on its line, and also last, to win over any alias.
        rows = [*current, *former, *current] if former else current
        names = ["first_code", "last_code", "label", "line"]
        table = pa.table([pa.array(cells) for cells in zip(*rows, strict=True)], names)
        file = pa.repeat(self.files[None].version.files[0].name, len(table))
        table = table.append_column("kit", file).append_column("file", file)
        return CodeTable(table, 4 if is_icd else 6, "text", {})

    def _read(self, table: str | None, **options: Any) -> pa.Table:
        try:
            if table not in self._parquet:
                copy = pa.BufferOutputStream()
                copy_checked(self._store, self.files[table], copy.write)
                self._parquet[table] = copy.getvalue()
            return pq.read_table(pa.BufferReader(self._parquet[table]), **options)
        except (KeyError, PermanentError, OSError, pa.ArrowException) as error:
            raise PermanentError(
                f"The code tables in {self.dataset} cannot be read: {error}. "
                f"Run `ingest run datasus:{self.dataset} --force` to mirror them again."
            ) from error


def provenance_of(data_file: DataFile) -> dict[str, object]:
    dataset, version = data_file.manifest.dataset, data_file.version
    origin = version.files[0].model_dump(mode="json", include={"url", "modified", "sha256"})
    return {"dataset": dataset, **origin, "converter_version": version.converter_version}


def _with_whole_names(rows: pa.Table, code: str, name: str) -> pa.Table:
    codes = _cells(rows, code)
    named = {one: text for one, text in zip(codes, _cells(rows, name), strict=True) if text}
    whole = pa.array(map(whole_names(named).get, codes), pa.string())
    return rows.set_column(rows.schema.get_field_index(name), name, whole)


def _cells(table: pa.Table, column: str) -> list[Any]:
    return table[column].to_pylist()


def _decimal(text: str) -> Decimal | None:
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() else None
