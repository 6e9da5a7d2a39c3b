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
_NEARLY_ALL = 0.9
# The time at which a file was made, as in `DT_GERACAO`, `dataExtracao` or `updated_at`.
_STAMP = re.compile(
    r"(dt|dh|hh|data|hora|datahora)(d[ae])?(ultima)?(extracao|geracao|atualizacao|carga)\w*"
    r"|(extraido|gerado|atualizado)em|ultimaatualizacao"
    r"|(last)?(extract|generat|updat|export|load)(e|ed|ion)?(at|on|date|time|timestamp)|lastupdated?"
)
# What numbers the rows of an export. With a header, `column_1` is a column that has no name.
_ROW_NUMBERS = {"_id", "column_1", "unnamed: 0", "objectid", "fid", "ogc_fid", "rownum", "rowid"}


class Shared(NamedTuple):
    """How many rows each side has, and how many are in both, on the columns that both have."""

    they_have_our_columns: bool = False
    ours: int = 0
    theirs: int = 0
    rows: int = 0
    distinct: int = 0
    """Of our rows."""
    repeated: int = 0
    """Those that we have once, and they several times."""

    @property
    def may_be_chance(self) -> bool:
        """Rows of a few classes, such as sex and age, are alike in any two years."""
        return 2 * self.distinct < self.ours

    @property
    def is_contained(self) -> bool:
        return self.they_have_our_columns and self.rows == self.ours > 0

    @property
    def is_nearly_all(self) -> bool:
        return self.rows > _NEARLY_ALL * max(self.ours, self.theirs)

    @property
    def is_repeated(self) -> bool:
        return self.repeated > _NEARLY_ALL * self.ours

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
            return Shared()
        with self._connect() as db:
            columns = {path: _columns(db, path) for path in (*ours, *theirs)}
            mine, others = ({c for path in side for c in columns[path]} for side in (ours, theirs))
            mine, others = _without_stamps(mine), _without_stamps(others)
            common = sorted(mine & others)
            # A few columns, such as the state and the year, are alike in unrelated tables.
            if 2 * len(common) < len(mine) or not common:
                return Shared()
            hashes = " UNION ALL ".join(
                f"SELECT {side} AS side, {_hash(columns[path], common)} AS hash FROM {_scan(path)}"
                for side, paths in enumerate((ours, theirs))
                for path in paths
            )
            (counts,) = db.sql(
                "SELECT sum(ours), sum(theirs), sum(least(ours, theirs)), sum(sign(ours)),"
                " sum((ours = 1 AND theirs > 1)::INT) FROM (SELECT sum(1 - side)"
                f" AS ours, sum(side) AS theirs FROM ({hashes}) GROUP BY hash)"
            ).fetchall()
        return Shared(mine <= others, *(count or 0 for count in counts))

    def is_no_chance(self, shared: Shared, ours: Sequence[Path], theirs: Sequence[Path]) -> bool:
        """Rows that may be shared by chance must also begin their table, in the same order."""
        if not shared.may_be_chance:
            return True
        return len(ours) == len(theirs) == 1 and self.last_cells_differ(ours[0], theirs[0]) is False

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


def mostly_filled_in(path: Path, columns: Sequence[str]) -> list[str]:
    """Those of the columns that have a value in at least half of the rows."""
    import pyarrow.parquet as pq

    wanted = {name.casefold() for name in columns}
    with pq.ParquetFile(path) as file:
        nulls = {name: 0 for name in file.schema_arrow.names if name.casefold() in wanted}
        for batch in file.iter_batches(columns=list(nulls), use_threads=False) if nulls else ():
            for name in nulls:
                nulls[name] += batch[name].null_count
        return [name for name, count in nulls.items() if 2 * count <= file.metadata.num_rows]


def _scan(path: Path, more: str = "") -> str:
    literal = glob.escape(str(path)).replace("'", "''")
    return f"read_parquet('{literal}', hive_partitioning = false{more})"


def _columns(db: "DuckDBPyConnection", path: Path) -> dict[str, str]:
    """Each column's place in SQL, by its name in lower case."""
    names = db.sql(f"FROM {_scan(path)}").columns
    return {name.casefold(): f"#{at}" for at, name in enumerate(names, 1) if name != RESCUED}


def _without_stamps(names: set[str]) -> set[str]:
    """Each edition may have another time of extraction in all its rows, and number them anew."""
    names = names if "column_2" in names else names - _ROW_NUMBERS
    return {name for name in names if not _STAMP.fullmatch("".join(words_of(name)))}


def _cell(columns: dict[str, str], name: str) -> str:
    return f"coalesce({columns[name]}::VARCHAR, '')" if name in columns else "''"


def _hash(columns: dict[str, str], names: Sequence[str]) -> str:
    """pandas writes 5 as 5.0 once a column has a gap."""
    cells = ", ".join(_cell(columns, name) for name in names)
    return f"md5_number(replace(concat_ws(chr(31), {cells}, ''), '.0' || chr(31), chr(31)))"
