"""Publishing one version, of one table or of fifty.

1. Store its files and its originals, under names that say what they hold. If it brings a column,
   add that to the folder's schema file.
2. Put its manifest, on condition that no other version came first. This is the commit.
3. Show its tables at their visible keys. Any later run can redo this.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ingest.core.errors import ConflictError, PermanentError
from ingest.core.model import FetchedFile, Published, Review, Table, Unit, UnitState, same_bytes
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace
from ingest.lake.metadata import manifest_store, repair, schema_file
from ingest.lake.metadata.footer import Provenance, describe, examine
from ingest.lake.metadata.manifest import (
    FORMAT_VERSION,
    Identity,
    Manifest,
    Output,
    Schema,
    Version,
    drops_more,
    schema_id,
    schema_of,
)
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, Store, Stored, each, hash_file, together
from ingest.lake.storage.object_keys import data_key


class WritePrecondition(Value):
    """What a writer saw before it downloaded. Its commit is conditional on this.

    Queued messages fix the names of its fields: `standing` is the unit's state.
    """

    attempt: str
    format_version: int = 1
    standing: UnitState | None = None
    number: int = 0
    converter_version: int | None = None
    stem: str | None = None
    outputs: tuple[Output, ...] = ()

    @property
    def published(self) -> Published | None:
        return self.standing.published if self.standing else None


class Draft:
    def __init__(
        self,
        store: Store,
        unit: Unit,
        precondition: WritePrecondition,
        files: Sequence[FetchedFile],
        options: ConvertOptions,
        converter: int,
        keep_raw: bool,
    ) -> None:
        self._store = store
        self._precondition = precondition
        self._unit = Identity.of(unit)
        self._tag, self._key = self._unit.tag, self._unit.key
        self._stem = precondition.stem or self._unit.suggested_stem
        self._seen: dict[str, Stored] = {}
        content = [*(file.sha256 for file in files), options.model_dump_json(), str(converter)]
        self._provenance = Provenance(
            unit=self._unit,
            stem=precondition.stem,
            number=precondition.number + 1,
            # The same on a retry, which can then tell its own earlier commit from a rival's.
            commit=object_keys.digest(precondition.attempt, self._tag, *content),
            files=tuple(files),
            release=unit.release,
            options=options,
            converter_version=converter,
            raw=keep_raw and not options.drop_columns,
        )
        self._archives = _is_worth_keeping(precondition, files, options, converter)

    def footer(self, table: Table) -> Mapping[str, str]:
        return self._provenance.footer(self._named(table))

    def commit(
        self,
        raw: Sequence[Path],
        outputs: Sequence[tuple[Table, Path]],
        before_put: Callable[[], None],
        review: Review | None = None,
    ) -> Published:
        """Raises ConflictError if another writer won. After any other error, try again."""
        store, provenance = self._store, self._provenance
        if self._precondition.format_version < FORMAT_VERSION:  # An earlier release queued this.
            repair.settle(store, self._unit, [self._stem + object_keys.PARQUET])
        tables = [self._named(table) for table, _ in outputs]
        hashes = [hash_file(path) for _, path in outputs]
        files = {data_key(sha256): path for sha256, (_, path) in zip(hashes, outputs, strict=True)}
        originals = [object_keys.raw_key(file.sha256) for file in provenance.files]
        objects = (dict(zip(originals, raw, strict=True)) if provenance.raw else {}) | files
        schemas = [schema_of(table.columns) for table in tables]
        cover = partial(self._cover, self._stem, self._new_schemas(schemas, outputs))

        def stage() -> tuple[dict[str, Stored], list[str]]:
            return together(store, lambda: self._put(objects), lambda: self._take_keys(tables))

        staged, must_cover_again = together(store, stage, cover)
        stored, keys = staged
        written = [
            describe(table, key, stored[data_key(sha256)], sha256)
            for table, key, sha256 in zip(tables, keys, hashes, strict=True)
        ]
        version = provenance.version(written, datetime.now(UTC), review)
        before_put()
        manifest, token = self._record(version, schemas)
        assert manifest

        def keep() -> None:
            """gc, and a job that ends, may have taken what they saw no commit use."""
            if must_cover_again:
                cover()
            self._put(objects, if_missing=True)

        is_current = bool(manifest.current and manifest.current.places == version.places)
        _, is_shown = together(
            store, keep, lambda: is_current and self._show(version, stored, files)
        )
        if not (is_shown and (latest := store.stat(self._key)) and latest.token == token):
            repair.settle(store, self._unit, [*self._seen, *keys])
        return (manifest.find(version.commit) or version).published()

    def _new_schemas(
        self, schemas: Sequence[Schema], outputs: Sequence[tuple[Table, Path]]
    ) -> dict[str, Path]:
        """A file of each schema to be shown that the unit does not show yet, by the schema's id."""
        old = {
            one.schema_id for one in self._precondition.outputs if not (one.aside or one.respelled)
        }
        pairs = zip(map(schema_id, schemas), outputs, strict=True)
        return {name: path for name, (table, path) in pairs if not (table.aside or name in old)}

    def _cover(self, stem: str, files: Mapping[str, Path]) -> bool:
        return bool(files) and schema_file.cover(self._store, self._unit.dataset, stem, files)

    def _put(self, objects: Mapping[str, Path], if_missing: bool = False) -> dict[str, Stored]:
        def put(key: str) -> Stored:
            if if_missing and (found := self._store.stat(key)):
                return found
            token = self._store.put(key, objects[key], ANYTHING, writer=self._tag)
            return Stored(key, objects[key].stat().st_size, token, 0)

        return {stored.key: stored for stored in each(self._store, put, objects)}

    def _record(self, version: Version, schemas: Sequence[Schema]) -> Record:
        before = self._precondition.published

        def succeed(old: Manifest | None) -> Manifest:
            manifest = old or Manifest.blank(self._unit)
            if manifest.find(version.commit):
                return manifest
            current = manifest.current and manifest.current.commit
            if manifest.number >= version.number or current != (before and before.commit):
                raise ConflictError(f"{self._unit.name} was changed by another writer.")
            manifest = replace(manifest, format_version=FORMAT_VERSION, stem=self._stem)
            return manifest.listed(self._unit).succeeded_by(version, schemas, self._archives)

        if not self._precondition.standing:
            with suppress(ConflictError):
                return manifest_store.save(self._store, succeed(None), Record(None, ABSENT))
        return manifest_store.update(self._store, self._key, succeed)

    def _show(
        self, version: Version, stored: Mapping[str, Stored], files: Mapping[str, Path]
    ) -> bool:
        """On condition of what was seen before the commit, so that nothing newer is replaced."""
        visible = version.visible

        def show(key: str) -> None:
            expect = self._seen[key].token if key in self._seen else ABSENT
            if output := visible.get(key):
                source, local = stored[output.file], files[output.file]
                self._store.copy(source, key, expect, local=local, writer=self._tag)
            else:
                self._store.delete(key, expect)

        with suppress(ConflictError):
            list(each(self._store, show, [*sorted(self._seen.keys() - visible), *visible]))
            return True
        return False

    def _named(self, table: Table) -> Table:
        """The last table left in an archive keeps its name, and so its key."""
        had_siblings = table.member and any(
            old.table == table.member for old in self._precondition.outputs
        )
        return replace(table, name=table.member) if had_siblings else table

    def _take_keys(self, tables: Sequence[Table]) -> list[str]:
        """Each table's visible key. Notes what lies at those, and at the last version's."""
        store, before = self._store, self._precondition.outputs
        own = self._stem + object_keys.PARQUET
        self._stem, at_own = together(
            store,
            lambda: self._precondition.stem or manifest_store.claim(store, self._unit, self._stem),
            lambda: store.stat(own),
        )
        at_stem = self._table_at_stem(tables)

        def key_of(table: Table) -> str:
            if table.name is None or table.name == at_stem:
                return self._stem + object_keys.PARQUET
            stem = object_keys.table_stem(self._stem, table.name)
            return manifest_store.claim(store, self._unit, stem) + object_keys.PARQUET

        keys = list(each(store, key_of, tables))
        old = {output.key for output in before if not output.aside}
        new = {key for key, table in zip(keys, tables, strict=True) if not table.aside} - old
        found = each(store, lambda key: at_own if key == own else store.stat(key), old | new)
        self._seen = {stored.key: stored for stored in found if stored}
        for there in each(store, lambda key: examine(store, key), new & self._seen.keys()):
            if there and not (there.footer and there.footer.unit.key == self._key):
                raise PermanentError(
                    f"{there.stored.key} is taken by a file that Ingest did not write for "
                    f"{self._unit.name}. It was left alone. Move it out of the lake, or choose "
                    "another --dataset."
                )
        return keys

    def _table_at_stem(self, tables: Sequence[Table]) -> str | None:
        """A table that was once alone keeps the unit's own key when others join it."""
        key = self._stem + object_keys.PARQUET
        if not (old := next((one for one in self._precondition.outputs if one.key == key), None)):
            return None
        if name := old.table or old.member:
            return name
        # Older manifests do not name an only table, but its columns may tell which it is.
        alike = [one.name for one in tables if schema_id(schema_of(one.columns)) == old.schema_id]
        return alike[0] if len(alike) == 1 else None


def _is_worth_keeping(
    precondition: WritePrecondition,
    files: Sequence[FetchedFile],
    options: ConvertOptions,
    converter: int,
) -> bool:
    """Not if the old Parquet is damaged, or says only what the new one says or must not."""
    old = precondition.published
    if not (old and precondition.standing and precondition.standing.intact):
        return False
    if not same_bytes(old.files, files):
        return True
    is_repeat = (old.options, precondition.converter_version) == (options, converter)
    return not is_repeat and not drops_more(options, old.options)
