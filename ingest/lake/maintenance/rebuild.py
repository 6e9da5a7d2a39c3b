"""Finding what should be converted again from its original."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from ingest.core.model import FetchedFile, Unit
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace
from ingest.lake.maintenance import purge
from ingest.lake.metadata import catalog, opening, repair
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.storage.base import Store, each

# Whether today's converter may read files of these names otherwise than the numbered one did.
MayDiffer = Callable[[int, Iterable[str], ConvertOptions], bool]

# Decoding reads these tables, so they keep the options that their source gave them.
_FIXED_OPTIONS = ("datasus:kit/", "datasus:ref/", "datasus:sigtap/")
_OLDER = "older converter"


class Rebuild(Value):
    """A unit to convert again. If its originals are not in the lake, `unit.error` says so.

    Or `unit.skip` does, where nothing is wrong but that its converter was an older one.
    """

    unit: Unit
    files: tuple[FetchedFile, ...]
    options: ConvertOptions
    reason: str


def outdated(
    store: Store,
    dataset: str | None,
    converter: int,
    changes: Mapping[str, object],
    force: bool,
    dry_run: bool,
    may_differ: MayDiffer,
) -> Iterator[Rebuild]:
    if dataset is None:
        catalogs = opening.refresh_all(store, dry_run)
    else:
        catalogs = [catalog.refresh(store, catalog.select(store, dataset)[0], dry_run)]
    for units in catalogs:
        if not dry_run:
            purge.catch_up(store, units)

        def rebuild_of(manifest: Manifest) -> Rebuild | None:
            if not (version := manifest.current):
                return None
            look = repair.inspect if dry_run else repair.settle
            own = {} if manifest.unit_id.startswith(_FIXED_OPTIONS) else dict(changes)
            options = ConvertOptions.model_validate(version.options.model_dump() | own)
            names = [file.name for file in version.files]
            if options != version.options:
                reason = "other options"
            elif force:
                reason = "forced"
            elif not look(store, manifest, deep=True).intact:
                reason = "damaged"
            elif version.converter_version < converter and may_differ(
                version.converter_version, names, options
            ):
                reason = _OLDER
            else:
                return None
            return _plan(store, manifest, version.restamped(), options, reason)

        yield from filter(None, each(store, rebuild_of, units.manifests))


def _plan(
    store: Store, manifest: Manifest, version: Version, options: ConvertOptions, reason: str
) -> Rebuild:
    error = skip = None
    if not version.raw or not all(store.stat(key) for key in version.raw_keys):
        state = "is missing from the lake" if version.raw else "was not kept"
        error = (
            f"{manifest.name} needs converting again ({reason}), but its original {state}. "
            "`ingest run --force` fetches it from the origin."
        )
    if reason == _OLDER and not version.raw:
        error, skip = None, error
    unit = replace(manifest.unit(version.files), release=version.release, error=error, skip=skip)
    return Rebuild(unit=unit, files=version.files, options=options, reason=reason)
