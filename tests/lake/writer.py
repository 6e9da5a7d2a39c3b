"""Publishes Arrow tables through the real `LakeWriter`, as the pipeline would after converting."""

import hashlib
import io
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest import Lake
from ingest.core.model import Column, FetchedFile, Table, Unit
from ingest.core.options import ConvertOptions
from ingest.lake.maintenance.verify import verify
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.schema_file import is_schema_file
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING
from ingest.lake.writer import LakeWriter

DEFAULTS = ConvertOptions()
KEY = "sih/rd/RDAC2401.parquet"


def unit(name="RDAC2401", dataset="sih/rd", **fields):
    given = {"id": name, "source": f"ftp://origin.test/{name}.dbc", "files": ()} | fields
    return Unit(name=name, dataset=dataset, **given)


def month(state, year, number, **fields):
    partitions = {"state": state, "year": str(year), "month": str(number)}
    return unit(f"RD{state}{year % 100:02}{number:02}", partitions=partitions, **fields)


def now():
    return datetime.now(UTC)


def rows(*values):
    return pa.table({"value": list(values)})


def before_each(store, patch, action):
    """Call `action` before each request that a commit makes."""
    for name in ("put", "copy", "delete", "stat", "read"):
        real = getattr(store, name)
        patch.setattr(store, name, lambda *a, real=real, **k: action() or real(*a, **k))


class Attempt:
    """One try at publishing, stopped after its look at the lake.

    `content` is a table, a list of them (the parts of a month), or a dict of named tables. One
    that is named "dictionary" is set aside.
    """

    def __init__(
        self,
        writer,
        one,
        content,
        options=DEFAULTS,
        converter=1,
        keep_raw=True,
        member=None,
        proof="size",
        ending="dbc",
    ):
        self.member = member
        self.lake_writer, self.unit = writer.lake_writer, one
        self.settings = (options, converter, keep_raw)
        self.folder = Path(tempfile.mkdtemp(dir=writer.folder))
        parts = content if isinstance(content, list) else [content]
        self.tables = (
            {name: [table] for name, table in content.items()}
            if isinstance(content, dict)
            else {None: parts}
        )
        self.raw, self.files = [], []
        for letter, part in zip("abcdef", parts, strict=False):
            name = f"{one.name}{letter if len(parts) > 1 else ''}.{ending}"
            tables = part.items() if isinstance(part, dict) else [("", part)]
            body = repr([(label, table.to_pydict()) for label, table in tables]).encode()
            self.raw.append(self.folder / f"{letter}.raw")
            self.raw[-1].write_bytes(body)
            sha256 = hashlib.sha256(body).hexdigest()
            self.files.append(
                FetchedFile(
                    url=f"ftp://origin.test/{name}",
                    name=name,
                    size=len(body),
                    stamp=sha256[:6],
                    sha256=sha256,
                    proof=proof,
                )
            )
        self.precondition = self.lake_writer.observe(one)

    def commit(self, before_put=lambda: None, review=None):
        draft = self.lake_writer.draft(self.unit, self.precondition, self.files, *self.settings)
        outputs = []
        for name, parts in self.tables.items():
            drop = [c for c in self.settings[0].drop_columns if c in parts[0].column_names]
            kept = [part.drop_columns(drop) for part in parts]
            table = Table(
                name=name,
                rows=sum(map(len, kept)),
                rows_by_file=tuple(map(len, kept)),
                member=self.member,
                aside=name == "dictionary",
                columns=tuple(Column(name=f.name, type=str(f.type)) for f in kept[0].schema),
            )
            path = self.folder / f"{len(outputs)}.out"
            with pq.ParquetWriter(path, kept[0].schema, compression="none") as file:
                for part in filter(len, kept):
                    file.write_table(part)
                file.add_key_value_metadata(dict(draft.footer(table)))
            outputs.append((table, path))
        return draft.commit(self.raw, outputs, before_put, review)


class Writer:
    def __init__(self, location, folder):
        self.location, self.folder = location, folder
        self.lake_writer = LakeWriter(location)
        self.store = self.lake_writer.store

    def begin(self, one, content, **settings):
        return Attempt(self, one, content, **settings)

    def publish(self, one, content, **settings):
        return self.begin(one, content, **settings).commit()

    def keys(self, folder=""):
        return sorted(stored.key for stored in self.store.objects(folder))

    def read(self, key):
        return b"".join(self.store.chunks(key))

    def contents(self):
        return {stored.key: self.read(stored.key) for stored in self.store.objects("")}

    def overwrite(self, key, body):
        self.store.put(key, body, ANYTHING)

    def remove(self, *keys):
        for key in keys:
            self.store.delete(key, ANYTHING)

    def flip_a_bit(self, key, position=10):
        body = bytearray(self.read(key))
        body[position] ^= 1
        self.overwrite(key, bytes(body))

    def glob(self):
        """What a plain `**/*.parquet` shows: the first column of each object, by key."""
        return {
            key: pq.read_table(io.BytesIO(self.read(key)))[0].to_pylist()
            for key in self.keys()
            if key.endswith(".parquet") and not is_schema_file(key)
        }

    def manifest(self, one):
        return manifest_store.load(
            self.store, object_keys.manifest_key(one.dataset, one.id)
        ).manifest

    def file(self, one):
        """Where the first table of the current version is read from."""
        return self.manifest(one).current.outputs[0].file

    def problems(self):
        return {problem.key: problem.problem for problem in verify(self.store).problems}

    def table(self, dataset="sih/rd", as_of=None):
        return Lake(self.location).dataset(dataset, as_of).to_table()

    def values(self, as_of=None):
        return sorted(self.table(as_of=as_of)["value"].to_pylist())

    def finish_job(self, one):
        """What a job does last. Returns its warnings about dropped columns, by unit id."""
        return self.lake_writer.purge_dropped_originals(
            self.lake_writer.refresh(one.dataset), [one.id]
        )

    def state(self, one):
        return self.lake_writer.dataset_state(one.dataset).get(one.id)
