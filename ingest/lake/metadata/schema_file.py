"""The Parquet file of no rows from which tools take a dataset's columns, as it sorts first.

A job ends by putting it beside the dataset's first file. Until then any file may come first, so a
commit that brings another schema writes one at the front, in partitions that sort before all. A
small record tells a commit whether it must.
"""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ingest.core.value import Value, replace
from ingest.lake.metadata.footer import parse
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, Store, despite_races
from ingest.lake.storage.object_keys import PARQUET, SCHEMA_FILE

if TYPE_CHECKING:
    import pyarrow as pa

_FRONT = f"{SCHEMA_FILE}0{PARQUET}"
# For files whose partitions differ. It sorts before any other, and makes Spark refuse the folder.
_FRONT_OF_ALL = f"{SCHEMA_FILE}-0/schema{PARQUET}"


class Covered(Value):
    """Files of these schemas, in partitions that have these `fronts`, may be shown after `key`.

    `key` is the schema file's, or empty while there is none. `body` is what it holds, or would.
    """

    schema_ids: frozenset[str] = frozenset()
    fronts: frozenset[str] = frozenset()
    key: str = ""
    body: str = ""

    def allows(self, stem: str, front: str, schema_ids: Iterable[str]) -> bool:
        return self.schema_ids.issuperset(schema_ids) and front in self.fronts and stem > self.key


def is_schema_file(key: str) -> bool:
    return SCHEMA_FILE in key


def is_front(key: str) -> bool:
    return key.endswith((_FRONT, _FRONT_OF_ALL))


def front_of(dataset: str, key: str) -> str:
    """With the same partitions as `key`. A number stays one, or tools would read it as text."""
    folders = (name.partition("=") for name in key[len(dataset) :].split("/")[1:-1])
    first = (f"{name}={'0' if value.isdecimal() else '!'}" for name, _, value in folders)
    return "/".join([dataset, *first]) + _FRONT


def load(store: Store, dataset: str) -> tuple[Covered, str]:
    """The record and its token."""
    if not (found := store.read(object_keys.covered_key(dataset))):
        return Covered(), ABSENT
    with suppress(ValidationError):
        return Covered.model_validate_json(found[0]), found[1].token
    return Covered(), found[1].token


def save(store: Store, dataset: str, covered: Covered, body: bytes, expect: str) -> None:
    document = replace(covered, body=base64.b64encode(body).decode())
    store.put(object_keys.covered_key(dataset), document.model_dump_json().encode(), expect)


def cover(store: Store, dataset: str, stem: str, files: Mapping[str, Path]) -> bool:
    """Make it safe to show these files, which are by schema id.

    Returns whether another job that ends now could undo that, since it knows only of commits.
    """
    front = front_of(dataset, stem)

    def attempt() -> bool:
        old, token = load(store, dataset)
        if old.allows(stem, front, files):
            return is_front(old.key)
        schema_ids, fronts = old.schema_ids.union(files), old.fronts | {front}
        key = dataset + _FRONT_OF_ALL if len(fronts) > 1 else front
        is_needed = len(schema_ids) > 1 or len(fronts) > 1
        there = store.read(key) if is_needed else None
        bodies = (there[0] if there else b"", base64.b64decode(old.body))
        footers = [*map(parse, files.values()), *(parse(io.BytesIO(one)) for one in bodies if one)]
        body = body_of(footer.schema.to_arrow_schema() for footer in footers if footer)
        if is_needed:
            store.put(key, body, there[1].token if there else ABSENT)
        covered = Covered(schema_ids=schema_ids, fronts=fronts, key=key if is_needed else "")
        save(store, dataset, covered, body, token)
        return True

    return despite_races(dataset, attempt)


def body_of(schemas: Iterable["pa.Schema"]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = defaultdict(list)
    for schema in schemas:
        for field in schema:
            types[field.name].append(field.type)
    body = pa.BufferOutputStream()
    merged = pa.schema((name, _common_type(kinds)) for name, kinds in types.items())
    pq.ParquetWriter(body, merged).close()
    return body.getvalue().to_pybytes()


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
