"""Comparing the rows of Parquet files. DuckDB spills to disk, so memory is bounded."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ingest.core.editions import words_of
from ingest.core.model import RESCUED
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage.base import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MEMORY = "160MB"
# The time at which a file was made, as in `DT_GERACAO`, `dataExtracao` or `updated_at`.
_STAMP = re.compile(
    r"(dt|dh|hh|data|hora|datahora)(d[ae])?(ultima)?(extracao|geracao|atualizacao|carga)\w*"
    r"|(extraido|gerado|atualizado)em|ultimaatualizacao"
    r"|(last)?(extract|generat|updat|export|load)(e|ed|ion)?(at|on|date|time|timestamp)|lastupdated?"
)


class Shared(NamedTuple):
    """How many rows each side has, and how many are in both, on the columns that both have."""

    ours: int
    theirs: int
    rows: int
    they_have_our_columns: bool

    @property
    def is_contained(self) -> bool:
        return self.they_have_our_columns and self.rows == self.ours > 0

    @property
    def is_half(self) -> bool:
        return 2 * self.rows >= self.ours > 0


class RowComparer:
    """Works in `folder`, where it also keeps copies of what it reads from the lake."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def of(self, unit: Manifest) -> list[Path]:
        """The files that hold the unit's current rows."""
        outputs = unit.current.outputs if unit.current else ()
        return [self.table(unit, at) for at, output in enumerate(outputs) if not output.aside]

    def table(self, unit: Manifest, position: int) -> Path:
        assert unit.current
        output = unit.current.outputs[position]
        path = self._folder / f"stored-{output.sha256}"
        if not path.exists():
            with path.with_suffix(".part").open("wb") as file:
                file.writelines(self._store.chunks(output.file))
            path.with_suffix(".part").replace(path)
        return path

    def shared(self, ours: Sequence[Path], theirs: Sequence[Path]) -> Shared:
        """A row that one side has twice and the other once counts once."""
        if not (ours and theirs):
            return Shared(0, 0, 0, False)
        with self._connect() as db:
            columns = {path: _columns(db, path) for path in (*ours, *theirs)}
            mine, others = ({c for path in side for c in columns[path]} for side in (ours, theirs))
            mine, others = _without_stamps(mine), _without_stamps(others)
            common = sorted(mine & others)
            # A few columns, such as the state and the year, are alike in unrelated tables.
            if 2 * len(common) < len(mine) or not common:
                return Shared(0, 0, 0, False)
            hashes = " UNION ALL ".join(
                f"SELECT {side} AS side, {_hash(columns[path], common)} AS hash FROM {_scan(path)}"
                for side, paths in enumerate((ours, theirs))
                for path in paths
            )
            (counts,) = db.sql(
                "SELECT sum(ours), sum(theirs), sum(least(ours, theirs)) FROM (SELECT sum(1 - side)"
                f" AS ours, sum(side) AS theirs FROM ({hashes}) GROUP BY hash)"
            ).fetchall()
        return Shared(counts[0] or 0, counts[1] or 0, counts[2] or 0, mine <= others)

    def last_cells_differ(self, start: Path, whole: Path) -> bool | None:
        """None unless `start` has the first rows of `whole`, but perhaps for its own last row."""
        with self._connect() as db:
            sides = [_columns(db, path) for path in (start, whole)]
            if sides[0].keys() != sides[1].keys():
                return None
            rows = [
                f"(SELECT {_hash(columns, sorted(columns))} AS hash, file_row_number AS number"
                f" FROM {_scan(path, ', file_row_number = true')})"
                for columns, path in zip(sides, (start, whole), strict=True)
            ]
            ((first, last),) = db.sql(
                "SELECT min(number) FILTER (a.hash IS DISTINCT FROM b.hash), max(number)"
                f" FROM {rows[0]} a LEFT JOIN {rows[1]} b USING (number)"
            ).fetchall()
        return False if first is None else first == last or None

    def has_values(self, path: Path, column: str) -> bool:
        with self._connect() as db:
            cell = _cell(_columns(db, path), column.casefold())
            return bool(
                db.sql(f"SELECT 1 FROM {_scan(path)} WHERE {cell} <> '' LIMIT 1").fetchall()
            )

    def _connect(self) -> "DuckDBPyConnection":
        import duckdb  # Slow to import, and most nights compare nothing.

        return duckdb.connect(
            config={
                "memory_limit": _MEMORY,
                "threads": 1,
                "temp_directory": str(self._folder / "spill"),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
            }
        )


def _scan(path: Path, more: str = "") -> str:
    literal = glob.escape(str(path)).replace("'", "''")
    return f"read_parquet('{literal}', hive_partitioning = false{more})"


def _columns(db: "DuckDBPyConnection", path: Path) -> dict[str, str]:
    """Each column's place in SQL, by its name in lower case."""
    names = db.sql(f"FROM {_scan(path)}").columns
    return {name.casefold(): f"#{at}" for at, name in enumerate(names, 1) if name != RESCUED}


def _without_stamps(names: set[str]) -> set[str]:
    """Each edition may have another time of extraction in all its rows."""
    return {name for name in names if not _STAMP.fullmatch("".join(words_of(name)))}


def _cell(columns: dict[str, str], name: str) -> str:
    return f"coalesce({columns[name]}::VARCHAR, '')" if name in columns else "''"


def _hash(columns: dict[str, str], names: Sequence[str]) -> str:
    return f"md5_number(concat_ws(chr(31), {', '.join(_cell(columns, name) for name in names)}))"
