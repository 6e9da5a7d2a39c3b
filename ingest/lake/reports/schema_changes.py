"""How a dataset's columns change over its periods, and what a run has just changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby

from ingest.core.findings import Finding, note
from ingest.core.model import RESCUED
from ingest.core.text import plural
from ingest.core.text import some_of as some_of
from ingest.core.value import Value
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Version
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import Snapshot, age
from ingest.lake.query.type_promotion import plain


class Form(Value):
    """One spelling and type of a column, and where it occurs."""

    name: str
    type: str
    files: int
    periods: tuple[str, ...]


class ColumnHistory(Value):
    """`forms` is empty for a column that the lake adds: a partition, or a row's origin."""

    name: str
    type: str
    forms: tuple[Form, ...] = ()


def describe(snapshot: Snapshot) -> list[ColumnHistory]:
    """A unit without a year stands for its own period, by name."""
    merged = MergedSchema(snapshot)
    labels = defaultdict(list)
    for data_file in snapshot.examples:
        labels[data_file.output.schema_id].append(
            data_file.manifest.period or data_file.manifest.name
        )
    every = sorted({label for some in labels.values() for label in some})
    histories = []
    for column in merged.columns:
        found: dict[tuple[str, str], list[str]] = defaultdict(list)
        for schema_id, form in column.members.items():
            found[form] += labels[schema_id]
        forms = [
            Form(name=name, type=kind, files=len(where), periods=tuple(spans(every, set(where))))
            for (name, kind), where in found.items()
        ]
        histories.append(ColumnHistory(name=column.name, type=column.type, forms=tuple(forms)))
    computed = {column.name: str(column.type) for column in snapshot.computed}
    constants = merged.partitions | merged.added | computed
    return histories + [ColumnHistory(name=name, type=kind) for name, kind in constants.items()]


def spans(every: Sequence[str], chosen: Collection[str]) -> Iterator[str]:
    """The chosen labels, with each unbroken run of them as `first..last`."""
    for is_chosen, run in groupby(every, lambda label: label in chosen):
        if is_chosen:
            first, *rest = run
            yield f"{first}..{rest[-1]}" if rest else first


def notes(units: Catalog, published: Collection[str]) -> Iterator[tuple[str, Finding]]:
    """Each new or retyped column is blamed on the earliest of the units that brought it."""
    before: list[Version] = []
    brought = []
    for manifest in units.manifests:
        if manifest.current and manifest.unit_id in published:
            before += manifest.versions[-2:-1]
            brought.append((age(manifest, manifest.current), manifest.unit_id, manifest.current))
        elif manifest.current:
            before.append(manifest.current)
    known = defaultdict(set)
    for name, kind in _columns(units, before):
        known[name.casefold()].add(kind)
    if not known:
        return
    for _, unit_id, version in sorted(brought):
        new, retyped = [], []
        for name, kind in _columns(units, [version]):
            kinds = known[name.casefold()]
            if not kinds:
                new.append(name)
            elif kind not in kinds:
                retyped.append(f"{name} ({' or '.join(sorted(kinds))} until now, here {kind})")
            kinds.add(kind)
        for adjective, names in (("new", new), ("retyped", retyped)):
            if names:
                what = plural(len(names), f"{adjective} column")
                cause = f"Brings {what} to {units.dataset}: {some_of(names)}."
                yield unit_id, note(f"{adjective}-columns", cause)


def _columns(units: Catalog, versions: Iterable[Version]) -> Iterator[tuple[str, str]]:
    for schema_id in dict.fromkeys(
        one.schema_id for version in versions for one in version.outputs
    ):
        for name, kind in units.schemas[schema_id]:
            if name != RESCUED and kind != "null":
                yield name, plain(kind)
