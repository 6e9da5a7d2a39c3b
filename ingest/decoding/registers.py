"""Names from the registers that DATASUS publishes by month: SIGTAP and the CNES base."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from ingest.decoding.catalogue import CNES_BASE, FACILITIES, SIGTAP
from ingest.decoding.code_tables import Label, provenance_of
from ingest.lake.query import snapshot
from ingest.lake.query.snapshot import DataFile
from ingest.lake.query.store_files import batches
from ingest.lake.storage.base import Store


class RegisterLayout(NamedTuple):
    """`table` matches the table's name. The first of `names` that is filled in is the label."""

    datasets: Sequence[str]
    table: str
    code: str
    digits: int
    names: Sequence[str]
    by_month: bool


# By the key of the catalogue that lists their columns.
LAYOUTS = {
    "procedures": RegisterLayout(
        [SIGTAP], "tb_procedimento", "CO_PROCEDIMENTO", 10, ["NO_PROCEDIMENTO"], by_month=True
    ),
    "facilities": RegisterLayout(
        [FACILITIES, CNES_BASE],
        r"tbEstabelecimento\d*",
        "CO_CNES",
        7,
        ["NO_FANTASIA", "NO_RAZAO_SOCIAL"],
        by_month=False,
    ),
}


class Register:
    """It is false if the lake has none of it. One that is not `by_month` is its newest edition."""

    def __init__(self, store: Store, layout: RegisterLayout, as_of: datetime | None) -> None:
        self._store, self.layout = store, layout
        self._files = {
            _month_of(one): one
            for dataset in layout.datasets
            for one in snapshot.take(store, dataset, as_of).files
            if one.manifest.unit_id.startswith(f"datasus:{dataset}")
            and re.fullmatch(rf"(?i)(.*[\W_])?{layout.table}", one.table or "")
        }
        if self._files and not layout.by_month:
            self._files = {0: self._files[max(self._files)]}
        self._names = cache(self._read)

    def __bool__(self) -> bool:
        return bool(self._files)

    @property
    def provenance(self) -> list[dict[str, object]]:
        return [provenance_of(one) for _, one in sorted(self._files.items())]

    def edition(self, month: int) -> int | None:
        """The one that serves the files of a month, which is written as YYYYMM."""
        month = month if self.layout.by_month else 0
        return month if month in self._files else None

    def label(self, edition: int, code: str) -> Label | None:
        name = code and self._names(edition).get(code.zfill(self.layout.digits))
        file = self._files[edition]
        return Label(name, file.version.files[0].name, file.table or "", None) if name else None

    def _read(self, edition: int) -> Mapping[str, str]:
        layout, names = self.layout, {}
        for batch in batches(self._store, self._files[edition], [layout.code, *layout.names]):
            cells = {name.upper(): values for name, values in batch.to_pydict().items()}
            titles = (cells[name] for name in layout.names if name in cells)
            for code, *some in zip(cells.get(layout.code, ()), *titles, strict=False):
                if name := next((one.strip() for one in some if one and one.strip()), None):
                    names[str(code).strip().zfill(layout.digits)] = name
        return names


def _month_of(data_file: DataFile) -> int:
    """The archive's name has it, even where the unit has no partitions."""
    found = re.search(r"_(\d{6})", data_file.version.files[0].name)
    return int(found[1]) if found else 0
