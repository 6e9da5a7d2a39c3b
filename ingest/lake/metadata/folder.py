"""Keeping a dataset's folder fit to be given straight to a tool.

Tools take their columns from the first file, and some tell names apart by case. So where the files
differ, a file of no rows sorts first and has every column, and each column has one spelling.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ingest.core.errors import ConflictError
from ingest.core.value import replace
from ingest.lake.metadata import footer, manifest_store, repair, schema_file
from ingest.lake.metadata.manifest import Manifest, Output, Respelled, Schema, schema_id
from ingest.lake.metadata.schema_file import Covered
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, GoneError, Store, each, hash_file


class VisibleFolder:
    """The visible files of these units, by the schema that each shows, first published first."""

    def __init__(
        self, dataset: str, manifests: Iterable[Manifest], schemas: Mapping[str, Schema]
    ) -> None:
        self._dataset = dataset
        alike = defaultdict(list)
        current = (manifest for manifest in manifests if manifest.current)
        for manifest in sorted(current, key=lambda one: one.versions[-1].published_at):
            for output in manifest.visible.values():
                names = output.respelled.names if output.respelled else ()
                alike[output.schema_id, names].append((manifest, output))
        self._files: dict[Schema, list[tuple[Manifest, Output]]] = defaultdict(list)
        for (own, names), files in alike.items():
            self._files[_spelt(schemas[own], names)] += files
        self._keys = [output.key for files in alike.values() for _, output in files]

    @property
    def schema_key(self) -> str | None:
        """Beside the first file, since tools refuse a file that lacks the others' partitions."""
        folders = {key.rpartition("/")[0] for key in self._keys}
        schema_ids = sorted(map(schema_id, self._files))
        name = object_keys.SCHEMA_FILE + object_keys.digest(*schema_ids)[:8]
        if len(folders) > 1 and self._dataset in folders:
            # Spark skips the files that lie beside partitions. A plain folder makes it refuse.
            return f"{self._dataset}{name}/schema{object_keys.PARQUET}"
        if len(schema_ids) < 2:
            return None
        return f"{min(self._keys).rpartition('/')[0]}{name}{object_keys.PARQUET}"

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

    def tidy(self, store: Store, schema_files: Collection[str], is_quiet: bool) -> bool:
        """Returns whether it wrote. If so, list the dataset again and call it again.

        `is_quiet` says that no manifest has changed since the last time.
        """
        if any(list(each(store, lambda file: _respell(store, *file), self.misspelt()))):
            return True
        if is_quiet and list(schema_files) == list(filter(None, [self.schema_key])):
            return False
        recorded, _ = schema_file.load(store, self._dataset)
        wanted = Covered(
            schema_ids=frozenset(map(schema_id, self._files)),
            fronts=frozenset(schema_file.front_of(self._dataset, key) for key in self._keys),
            key=self.schema_key or "",
        )
        is_missing = bool(wanted.key) and wanted.key not in schema_files
        if is_outdated := is_missing or wanted != replace(recorded, body=""):
            keys = [files[0][1].key for files in reversed(self._files.values())]
            found = each(store, partial(footer.examine, store), keys)
            footers = [one.metadata for one in found if one and one.metadata]
            if len(footers) < len(keys):  # That is for `verify` to report.
                return False
            body = schema_file.body_of(one.schema.to_arrow_schema() for one in footers)
            if is_missing:
                store.put(wanted.key, body, ANYTHING)
            schema_file.save(store, self._dataset, wanted, body, ANYTHING)
        extra = set(schema_files) - {wanted.key}
        for key in extra:
            store.delete(key, ANYTHING)
        return is_outdated or bool(extra)


def _spelt(schema: Schema, names: Iterable[str]) -> Schema:
    spelling = {name.casefold(): name for name in names}
    return tuple((spelling.get(name.casefold(), name), kind) for name, kind in schema)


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
