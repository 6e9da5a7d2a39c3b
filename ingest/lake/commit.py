"""Publishing one version: raw, then data, then manifest. The data put is the commit."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from ingest.errors import ConflictError, PermanentError
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.footer import Provenance, describe, examine, group_rows_of
from ingest.lake.metadata.manifest import (
    Identity,
    Intent,
    Manifest,
    Output,
    Version,
    drops_more,
    schema_of,
)
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.metadata.repair import is_archived
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, Store, Stored
from ingest.model import FetchedFile, Published, Table, Unit, UnitState, same_bytes
from ingest.options import ConvertOptions
from ingest.value import Value, replace


class WritePrecondition(Value):
    """What a writer saw before it downloaded. Its puts are conditional on this."""

    attempt: str
    standing: UnitState | None = None
    number: int = 0
    converter_version: int | None = None
    stem: str | None = None
    tokens: dict[str, str] = Field(default_factory=dict)

    @property
    def published(self) -> Published | None:
        return self.standing.published if self.standing else None


class Draft:
    def __init__(
        self,
        store: Store,
        unit: Unit,
        seen: WritePrecondition,
        files: Sequence[FetchedFile],
        options: ConvertOptions,
        converter: int,
        keep_raw: bool,
    ) -> None:
        self._store = store
        self._seen = seen
        self._unit = Identity.of(unit)
        self._stem = seen.stem or self._unit.suggested_stem
        self._created: list[Output] = []
        content = [*(file.sha256 for file in files), options.model_dump_json(), str(converter)]
        self._provenance = Provenance(
            unit=self._unit,
            number=seen.number + 1,
            # The same on a retry, which can then tell its own earlier put from a rival's.
            commit=object_keys.digest(seen.attempt, self._unit.tag, *content),
            files=tuple(files),
            release=unit.release,
            options=options,
            converter_version=converter,
            raw=keep_raw and not options.drop_columns,
        )
        self._archives = _is_worth_keeping(seen, files, options, converter)

    def footer(self, table: Table) -> Mapping[str, str]:
        return self._provenance.footer(table)

    def commit(
        self,
        raw: Sequence[Path],
        outputs: Sequence[tuple[Table, Path]],
        before_put: Callable[[], None],
    ) -> Published:
        """Raises ConflictError if another writer won. After any other error, try again."""
        store, provenance = self._store, self._provenance
        originals = list(zip(provenance.files, raw, strict=True)) if provenance.raw else []
        for file, path in originals:
            self._put_raw(file, path)
        keys = self._choose_keys([table for table, _ in outputs])
        try:
            version = self._publish(dict(zip(keys, outputs, strict=True)), before_put)
        except ConflictError:
            latest = manifest_store.load(store, self._unit.key).manifest
            if not (ours := latest and latest.find(provenance.commit)):
                self._withdraw()
                raise
            version = ours
        for file, path in originals:
            # gc may have taken it for an orphan. From now on it sees the manifest, and will not.
            if not store.stat(object_keys.raw_key(file.sha256)):
                self._put_raw(file, path)
        return version.published()

    def _put_raw(self, file: FetchedFile, path: Path) -> None:
        self._store.put(object_keys.raw_key(file.sha256), path, ANYTHING, writer=self._unit.tag)

    def _choose_keys(self, tables: Sequence[Table]) -> list[str]:
        if self._seen.stem is None:
            self._stem = manifest_store.claim(self._store, self._unit, self._stem)
        # A table's key is claimed too: a nested dataset could want the same one.
        stems = [
            manifest_store.claim(self._store, self._unit, f"{self._stem}/{table.name}")
            if table.name
            else self._stem
            for table in tables
        ]
        return [stem + object_keys.PARQUET for stem in stems]

    def _publish(
        self, outputs: Mapping[str, tuple[Table, Path]], before_put: Callable[[], None]
    ) -> Version:
        store, seen, provenance = self._store, self._seen, self._provenance
        obsolete = sorted(seen.tokens.keys() - outputs.keys())
        in_steps = bool(obsolete) or any(table.name for table, _ in outputs.values())
        if in_steps:
            before_put()
            manifest_store.update(
                store, self._unit.key, lambda old: self._intend(old, tuple(outputs))
            )
        if self._archives and seen.published:
            archive(store, seen.published.commit, seen.published.outputs, seen.tokens)

        written = {}
        # Replacements go first, so that a late writer fails before it has added anything.
        for key in sorted(outputs, key=lambda key: (key not in seen.tokens, key)):
            before_put()
            written[key] = self._put(key, *outputs[key])
        for key in obsolete:
            before_put()
            store.delete(key, seen.tokens[key])

        version = provenance.version([written[key] for key in outputs], datetime.now(UTC))
        schemas = [schema_of(table.columns) for table, _ in outputs.values()]

        def record(old: Manifest | None) -> Manifest:
            manifest = self._still_next(old)
            # An earlier attempt may have kept the old version before it crashed.
            archived = self._archives or is_archived(store, manifest.current)
            return manifest.succeeded_by(version, schemas, archived)

        before_put()
        is_first = seen.standing is None and not in_steps
        manifest_store.update(
            store, self._unit.key, record, Record(None, ABSENT) if is_first else None
        )
        return version

    def _still_next(self, old: Manifest | None) -> Manifest:
        manifest = old or Manifest.blank(self._unit)
        if manifest.number >= self._provenance.number or manifest.stem not in (None, self._stem):
            raise ConflictError(f"{self._unit.name} was published by another writer.")
        return replace(manifest, stem=self._stem, source=self._unit.source)

    def _intend(self, old: Manifest | None, keys: tuple[str, ...]) -> Manifest:
        manifest = self._still_next(old)
        loose = tuple(sorted(manifest.data_keys - set(keys)))
        return replace(
            manifest, intent=Intent(commit=self._provenance.commit, keys=keys, loose=loose)
        )

    def _put(self, key: str, table: Table, path: Path) -> Output:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        expect = self._seen.tokens.get(key, ABSENT)
        try:
            token = self._store.put(key, path, expect, writer=self._unit.tag)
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
        if not store.stat(past := object_keys.past_key(commit, position)):
            stored = store.stat(key)
            if not stored or stored.token != tokens[key]:
                raise ConflictError(f"{key} was changed by another writer.")
            store.copy(stored, past)


def _is_worth_keeping(
    seen: WritePrecondition, files: Sequence[FetchedFile], options: ConvertOptions, converter: int
) -> bool:
    """Not if the old Parquet is damaged, or says only what the new one says or must not."""
    old = seen.published
    if not (old and seen.standing and seen.standing.intact):
        return False
    if not same_bytes(old.files, files):
        return True
    is_repeat = (old.options, seen.converter_version) == (options, converter)
    return not is_repeat and not drops_more(options, old.options)
