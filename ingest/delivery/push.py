"""Making a target equal to a snapshot of a dataset, by moving only the units that differ."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from ingest.core.errors import ConflictError, PermanentError, TransientError, UsageError
from ingest.core.text import plural
from ingest.core.value import Value
from ingest.delivery.plan import fingerprints, plan
from ingest.delivery.request import PushRequest
from ingest.delivery.rows import Rows
from ingest.delivery.target import PushState, Target
from ingest.lake.metadata import catalog
from ingest.lake.query import snapshot
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import is_within

_MOST_RACES = 5


class PushReport(Value):
    """The first four count units. `rows` were written by this push, and `total_rows` are held."""

    added: int
    replaced: int
    removed: int
    unchanged: int
    rows: int
    total_rows: int
    dataset: str
    target: str
    table: str | None
    warnings: tuple[str, ...] = ()


def push(store: Store, dataset: str, request: PushRequest) -> PushReport:
    """Safe to repeat, to kill and to race. Only a TransientError is worth another try."""
    request.check()
    (name,) = catalog.select(store, dataset)
    for _ in range(_MOST_RACES):
        with suppress(ConflictError), open_target(request, name, store.location) as target:
            return _push(store, name, request, target)
    raise TransientError(f"{request.shown} keeps being changed by other writers. Try again.")


def open_target(request: PushRequest, dataset: str, lake: str) -> AbstractContextManager[Target]:
    if location := request.delta_location:
        if is_within(location, lake):
            raise UsageError(
                f"{location} is inside the lake, where a glob would count its rows twice. "
                "Choose a place outside it."
            )
        with _needing_extra("delta"):
            from ingest.delivery.delta import DeltaTarget
        return nullcontext(DeltaTarget(location, dataset))
    with _needing_extra("postgres"):
        from ingest.delivery.postgres import connect
    return connect(request, dataset)


def _push(store: Store, dataset: str, request: PushRequest, target: Target) -> PushReport:
    # The target is read before the lake, so that the loser of a race never restores older rows.
    held = target.read()
    old = held or PushState(dataset=dataset)
    if old.dataset != dataset:
        raise UsageError(
            f"{target.table or request.shown} holds the dataset {old.dataset}, and was left "
            f"alone. Choose another table for {dataset}."
        )
    rows = Rows(store, _snapshot(store, dataset), request, target)
    wanted = fingerprints(rows.snapshot, rows.recipe, bool(request.where or request.decoded))
    shape = PushState(dataset=dataset, columns=rows.columns, partitions=rows.partitions)
    update = plan(target, old, shape, wanted)
    loaded = set(update.loaded)
    numbers = {tag: one.number for tag, one in update.planned.units.items() if one.number in loaded}
    if update.planned != held:
        try:
            target.write(update, rows.reader(numbers, update.counted))
        except Exception:
            if rows.failure:
                raise rows.failure from None
            raise
    return PushReport(
        added=len(numbers.keys() - old.units.keys()),
        replaced=len(numbers.keys() & old.units.keys()),
        removed=len(old.units.keys() - wanted.keys()),
        unchanged=len(update.kept),
        rows=update.counted.total(),
        total_rows=sum(unit.rows for unit in update.state().units.values()),
        dataset=dataset,
        target=request.shown,
        table=target.table,
        warnings=(*rows.snapshot.warnings, *rows.warnings),
    )


def _snapshot(store: Store, dataset: str) -> snapshot.Snapshot:
    units = catalog.read(store, dataset)
    if units.unreadable:  # Their units would be taken for retired, and deleted from the target.
        raise PermanentError(
            f"{dataset} has {plural(len(units.unreadable), 'unreadable manifest')}, so nothing "
            "was pushed. Run `ingest verify`."
        )
    return snapshot.of_units(store, units)


@contextmanager
def _needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This target needs {error.name}. Install it with: pip install 'ingest[{extra}]'"
        ) from None
