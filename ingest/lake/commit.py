"""Publishing one version: the originals, then the data, then the manifest.

The last data put is the commit. When several keys must change, the old tables are copied to `past/`
and the new ones are staged before any is swapped. Readers use the copies meanwhile, and
`repair.settle` puts them back if the swap is not finished.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import Field

from ingest.core.errors import ConflictError, IngestError, PermanentError
from ingest.core.model import FetchedFile, Published, Review, Table, Unit, UnitState, same_bytes
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace
from ingest.lake.metadata import manifest_store, repair
from ingest.lake.metadata.footer import Provenance, describe, examine, group_rows_of
from ingest.lake.metadata.manifest import (
    Identity,
    Intent,
    Manifest,
    Output,
    Version,
    drops_more,
    schema_id,
    schema_of,
)
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, Store, Stored, Swap, together

# Each converted table and its file, by the key that it will have.
Outputs = Mapping[str, tuple[Table, Path]]


class WritePrecondition(Value):
    """What a writer saw before it downloaded. Its puts are conditional on this.

    Queued messages fix the names of its fields: `standing` is the unit's state.
    """

    attempt: str
    standing: UnitState | None = None
    number: int = 0
    converter_version: int | None = None
    stem: str | None = None
    tokens: dict[str, str] = Field(default_factory=dict)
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
        self._stem = precondition.stem or self._unit.suggested_stem
        self._created: list[Output] = []
        self._originals: dict[str, Path] = {}
        content = [*(file.sha256 for file in files), options.model_dump_json(), str(converter)]
        self._provenance = Provenance(
            unit=self._unit,
            number=precondition.number + 1,
            # The same on a retry, which can then tell its own earlier put from a rival's.
            commit=object_keys.digest(precondition.attempt, self._unit.tag, *content),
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
        self._review = review or Review()
        if provenance.raw:
            files = zip(provenance.files, raw, strict=True)
            self._originals = {object_keys.raw_key(file.sha256): path for file, path in files}
        outputs = [(self._named(table), path) for table, path in outputs]
        tables = [table for table, _ in outputs]
        _, keys = together(store, self._put_originals, lambda: self._choose_keys(tables))
        try:
            version = self._publish(dict(zip(keys, outputs, strict=True)), before_put)
        except ConflictError:
            latest = manifest_store.load(store, self._unit.key).manifest
            if not (ours := latest and latest.find(provenance.commit)):
                self._withdraw()
                raise
            version = ours
            self._put_back_originals()
        return version.published()

    def _put_originals(self) -> None:
        for key, path in self._originals.items():
            self._store.put(key, path, ANYTHING, writer=self._unit.tag)

    def _put_back_originals(self) -> None:
        """gc may have taken one for an orphan. From now on it sees the commit, and will not."""
        for key, path in self._originals.items():
            if not self._store.stat(key):
                self._store.put(key, path, ANYTHING, writer=self._unit.tag)

    def _named(self, table: Table) -> Table:
        """The last table left in an archive keeps its name, and so its key."""
        had_siblings = table.member and any(
            old.table == table.member for old in self._precondition.outputs
        )
        return replace(table, name=table.member) if had_siblings else table

    def _choose_keys(self, tables: Sequence[Table]) -> list[str]:
        if self._precondition.stem is None:
            self._stem = manifest_store.claim(self._store, self._unit, self._stem)
        at_stem = (None, self._table_at_stem(tables))
        # A table's key is claimed too: a nested dataset could want the same one.
        stems = [
            self._stem
            if table.name in at_stem
            else manifest_store.claim(self._store, self._unit, f"{self._stem}/{table.name}")
            for table in tables
        ]
        return [stem + object_keys.PARQUET for stem in stems]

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

    def _publish(self, outputs: Outputs, before_put: Callable[[], None]) -> Version:
        old = self._precondition.published
        old_keys = {*self._precondition.tokens, *(old.outputs if old else ())}
        if old_keys - outputs.keys() or any(table.name for table, _ in outputs.values()):
            version = self._publish_in_steps(outputs, before_put)
            self._put_back_originals()
            return version
        if old and self._archives:
            archive(self._store, old.commit, old.outputs, self._precondition.tokens)
        with self._stage(outputs) as swap:
            written = self._swap_in(outputs, swap, before_put)
        before_put()
        record = partial(self._record, outputs, written, in_steps=False)
        if self._precondition.standing is None:  # gc knows a new unit by its footer alone.
            return together(self._store, record, self._put_back_originals)[0]
        version = record()
        self._put_back_originals()
        return version

    def _publish_in_steps(self, outputs: Outputs, before_put: Callable[[], None]) -> Version:
        store, precondition, old = self._store, self._precondition, self._precondition.published
        if old:
            archive(store, old.commit, old.outputs, self._sound_tokens())
        try:
            with self._stage(outputs) as swap:
                before_put()
                manifest_store.update(store, self._unit.key, partial(self._intend, tuple(outputs)))
                # Removals go first, so that the set is whole as soon as the last put is made.
                for key in sorted(precondition.tokens.keys() - outputs.keys()):
                    before_put()
                    store.delete(key, precondition.tokens[key])
                written = self._swap_in(outputs, swap, before_put)
            before_put()
            version = self._record(outputs, written, in_steps=True)
        except BaseException:
            with suppress(IngestError):  # If the lake is out of reach, a later run undoes it.
                repair.settle(store, self._unit, outputs.keys())
            raise
        if old and not self._archives:
            with suppress(IngestError):  # gc takes what is left.
                for position in range(len(old.outputs)):
                    store.delete(object_keys.past_key(old.commit, position), ANYTHING)
        return version

    def _sound_tokens(self) -> Mapping[str, str]:
        """Of the old tables, those worth going back to."""
        if self._precondition.standing and self._precondition.standing.intact:
            return self._precondition.tokens
        sound = repair.inspect(self._store, self._unit).sound
        return {key: token for key, token in self._precondition.tokens.items() if key in sound}

    def _stage(self, outputs: Outputs) -> AbstractContextManager[Swap]:
        return self._store.stage({key: path for key, (_, path) in outputs.items()}, self._unit.tag)

    def _swap_in(
        self, outputs: Outputs, swap: Swap, before_put: Callable[[], None]
    ) -> list[Output]:
        hashes = {key: _sha256(path) for key, (_, path) in outputs.items()}
        written = {}
        # Replacements go first, so that a late writer fails before it has added anything.
        for key in sorted(outputs, key=lambda key: (key not in self._precondition.tokens, key)):
            before_put()
            written[key] = self._put(swap, key, *outputs[key], hashes[key])
        return [written[key] for key in outputs]

    def _record(self, outputs: Outputs, written: Sequence[Output], in_steps: bool) -> Version:
        version = replace(self._provenance.version(written, datetime.now(UTC)), review=self._review)
        schemas = [schema_of(table.columns) for table, _ in outputs.values()]

        def record(old: Manifest | None) -> Manifest:
            manifest = self._still_next(old)
            if in_steps and not (manifest.intent and manifest.intent.commit == version.commit):
                raise ConflictError(f"The swap of {self._unit.name} was undone by another process.")
            # An earlier attempt may have kept the old version before it crashed.
            archived = self._archives or (
                not in_steps and repair.is_archived(self._store, manifest.current)
            )
            return manifest.succeeded_by(version, schemas, archived)

        is_first = self._precondition.standing is None and not in_steps
        known = Record(None, ABSENT) if is_first else None
        manifest_store.update(self._store, self._unit.key, record, known)
        return version

    def _still_next(self, old: Manifest | None) -> Manifest:
        manifest = old or Manifest.blank(self._unit)
        if manifest.number >= self._provenance.number or manifest.stem not in (None, self._stem):
            raise ConflictError(f"{self._unit.name} was published by another writer.")
        return replace(
            manifest, stem=self._stem, source=self._unit.source, listed_as=self._unit.listed_as
        )

    def _intend(self, keys: tuple[str, ...], old: Manifest | None) -> Manifest:
        manifest = self._still_next(old)
        loose = tuple(sorted(manifest.data_keys - set(keys)))
        return replace(
            manifest, intent=Intent(commit=self._provenance.commit, keys=keys, loose=loose)
        )

    def _put(self, swap: Swap, key: str, table: Table, path: Path, sha256: str) -> Output:
        expect = self._precondition.tokens.get(key, ABSENT)
        try:
            token = swap(key, expect)
        except ConflictError:
            if not (output := self._own_earlier_put(key, expect)):
                raise
        else:
            groups = group_rows_of(path) if len(table.rows_by_file) > 1 else ()
            output = describe(table, Stored(key, path.stat().st_size, token, 0), sha256, groups)
        if expect == ABSENT:
            self._created.append(output)
        return output

    def _own_earlier_put(self, key: str, expect: str) -> Output | None:
        """A put that worked but lost its reply looks like a conflict the second time."""
        if not (found := examine(self._store, key)):
            return None
        if found.footer and found.footer.commit == self._provenance.commit:
            return found.output(self._store)
        if expect == ABSENT and not (found.footer and found.footer.unit.key == self._unit.key):
            raise PermanentError(
                f"{key} is taken by a file that Ingest did not write for {self._unit.name}. "
                "It was left alone. Move it out of the lake, or choose another --dataset."
            )
        return None

    def _withdraw(self) -> None:
        """A loser's new keys would count its rows beside the winner's."""
        for output in self._created:
            with suppress(ConflictError):
                self._store.delete(output.key, output.token)


def archive(store: Store, commit: str, keys: Sequence[str], tokens: Mapping[str, str]) -> None:
    """Keep the Parquet of a version that is about to be replaced or retired."""
    for position, key in enumerate(keys):
        if key in tokens and not store.stat(past := object_keys.past_key(commit, position)):
            stored = store.stat(key)
            if not stored or stored.token != tokens[key]:
                raise ConflictError(f"{key} was changed by another writer.")
            store.copy(stored, past)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
