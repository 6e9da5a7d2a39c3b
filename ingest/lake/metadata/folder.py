"""Keeping a dataset's folder fit to be given straight to a tool.

Tools take their columns from the first file, and some tell names apart by case. So where the files
differ, a file of no rows sorts first and has every column, and each column has one spelling.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ingest.core.errors import ConflictError
from ingest.core.value import replace
from ingest.lake.metadata import footer, manifest_store, repair
from ingest.lake.metadata.manifest import Manifest, Output, Respelled, Schema, schema_id
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, GoneError, Store, each, hash_file

if TYPE_CHECKING:
    import pyarrow as pa

# No unit's name has this sign, and it sorts before all that they may have.
_SCHEMA_FILE = "/!schema-"


def is_schema_file(key: str) -> bool:
    return _SCHEMA_FILE in key


class VisibleFolder:
    """The visible files of these units, by the schema that each shows, first published first."""

    def __init__(self, manifests: Iterable[Manifest], schemas: Mapping[str, Schema]) -> None:
        alike = defaultdict(list)
        current = (manifest for manifest in manifests if manifest.current)
        for manifest in sorted(current, key=lambda one: one.versions[-1].published_at):
            for output in manifest.visible.values():
                names = output.respelled.names if output.respelled else ()
                alike[output.schema_id, names].append((manifest, output))
        self._files: dict[Schema, list[tuple[Manifest, Output]]] = defaultdict(list)
        for (own, names), files in alike.items():
            self._files[_spelt(schemas[own], names)] += files

    @property
    def schema_key(self) -> str | None:
        """Beside the first file, since tools refuse a file that lacks the others' partitions."""
        shown = [file for files in self._files.values() for file in files]
        folders = {output.key.rpartition("/")[0] for _, output in shown}
        name = _SCHEMA_FILE + object_keys.digest(*sorted(map(schema_id, self._files)))[:8]
        if len(folders) > 1 and (dataset := shown[0][0].dataset) in folders:
            # Spark skips the files that lie beside partitions. A plain folder makes it refuse.
            return f"{dataset}{name}/schema{object_keys.PARQUET}"
        if len(self._files) < 2:
            return None
        first = min(output.key for _, output in shown)
        return f"{first.rpartition('/')[0]}{name}{object_keys.PARQUET}"

    def misspelt(self) -> list[tuple[Manifest, Output, tuple[str, ...]]]:
        """The files that spell a column otherwise than most do, each with the names to use."""
        votes: Counter[str] = Counter()
        twins: set[str] = set()  # Where one file has `a` and `A`, only case tells them apart.
        for schema, files in self._files.items():
            votes.update({name: len(files) for name, _ in schema})
            own = Counter(name.casefold() for name, _ in schema)
            twins.update(name for name, times in own.items() if times > 1)
        usual = {name.casefold(): name for name, _ in reversed(votes.most_common())}
        names = tuple(name for folded, name in usual.items() if folded not in twins)
        return [
            (manifest, output, names)
            for schema, files in self._files.items()
            if _spelt(schema, names) != schema
            for manifest, output in files
        ]

    def tidy(self, store: Store, schema_files: Collection[str]) -> bool:
        """Returns whether it wrote. If so, list the dataset again and call it again."""
        if any(list(each(store, lambda file: _respell(store, *file), self.misspelt()))):
            return True
        key = self.schema_key
        if key and key not in schema_files:
            if not (body := self._schema_file(store)):
                return False
            store.put(key, body, ANYTHING)
        for old in set(schema_files) - {key}:
            store.delete(old, ANYTHING)
        return set(schema_files) != ({key} if key else set())

    def _schema_file(self, store: Store) -> bytes | None:
        """None if a footer cannot be read, which `verify` reports."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        fields = defaultdict(list)
        keys = [files[0][1].key for files in reversed(self._files.values())]
        for found in each(store, partial(footer.examine, store), keys):
            if not (found and found.metadata):
                return None
            for field in found.metadata.schema.to_arrow_schema():
                fields[field.name].append(field.type)
        schema = pa.schema((name, _common_type(types)) for name, types in fields.items())
        body = pa.BufferOutputStream()
        pq.ParquetWriter(body, schema).close()
        return body.getvalue().to_pybytes()


def _spelt(schema: Schema, names: Iterable[str]) -> Schema:
    spelling = {name.casefold(): name for name in names}
    return tuple((spelling.get(name.casefold(), name), kind) for name, kind in schema)


def _common_type(types: Sequence["pa.DataType"]) -> "pa.DataType":
    """Tools cast to this without a word, so it must hold every value."""
    import pyarrow as pa

    with suppress(pa.ArrowException):
        schemas = [pa.schema([("value", kind)]) for kind in types]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        exact = (pa.types.is_decimal(kind) or kind in (pa.int64(), pa.uint64()) for kind in types)
        if not (pa.types.is_floating(common) and any(exact)):
            return common
    return pa.string()


def _respell(store: Store, unit: Manifest, output: Output, names: Sequence[str]) -> bool:
    """Only the visible copy changes. The version's own file keeps the origin's spelling."""
    spelling = {name.casefold(): name for name in names}
    changed: list[str] = []

    def renamed(old: footer.Footer) -> footer.Footer:
        own = old.table.columns
        columns = [replace(one, name=spelling.get(one.name.casefold(), one.name)) for one in own]
        changed.extend(column.name for column in columns if column not in own)
        return replace(old, table=replace(old.table, columns=tuple(columns)))

    # A file that cannot be read is for `verify` to report, and must not stop `rebuild`.
    with suppress(ConflictError, GoneError):
        found = repair.inspect(store, unit)
        if found.manifest.visible.get(output.key) != output or output.key not in found.shown:
            return False
        with footer.rewritten(store, output, renamed) as path:
            token = store.put(output.key, path, found.seen[output.key].token)
            copy = Respelled(
                sha256=hash_file(path), bytes=path.stat().st_size, token=token, names=tuple(changed)
            )

        manifest_store.update(store, unit.key, lambda old: old and old.respelling(output, copy))
        return True
    return False
