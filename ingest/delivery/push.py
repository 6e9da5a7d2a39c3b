"""Making a target equal to a snapshot of a dataset, by moving only the units that differ."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from pydantic import computed_field

from ingest.core.errors import (
    ConflictError,
    IngestError,
    PermanentError,
    TransientError,
    UsageError,
)
from ingest.core.extras import missing_extra
from ingest.core.findings import Finding, Findings, about, doubt, note, texts
from ingest.core.text import plural
from ingest.core.value import Value
from ingest.delivery.errors import PushHeldError, coded, held
from ingest.delivery.plan import fingerprints, plan
from ingest.delivery.request import PushRequest
from ingest.delivery.review import review
from ingest.delivery.rows import Rows, RowSelection
from ingest.delivery.target import PushState, Target, Update
from ingest.delivery.watch import Watch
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
    findings: Findings = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.findings))


def push(
    store: Store, dataset: str, request: PushRequest, watch: Watch | None = None
) -> PushReport:
    """Safe to repeat, to kill and to race. Only a TransientError is worth another try."""
    request.check()
    name, watch = _resolve(store, dataset), watch or Watch()
    for _ in range(_MOST_RACES):
        with suppress(ConflictError), _open(request, name, store, watch) as target:
            return _push(store, name, request, target, watch)
    raise TransientError(f"{request.shown} keeps being changed by other writers. Try again.")


def check(store: Store | None, dataset: str | None, request: PushRequest) -> list[Finding]:
    """A doubt for each thing that would fail or hold the push. Changes nothing.

    Without a dataset in the lake, only the target is tried.
    """
    found: list[Finding] = []

    @contextmanager
    def trying() -> Iterator[None]:
        try:
            yield
        except PushHeldError as error:
            found.extend(error.findings)
        except IngestError as error:
            found.append(doubt("failed", str(error)))

    name, watch = None, Watch(lock_seconds=5)
    if store and dataset:
        with trying(), suppress(UsageError):
            name = _resolve(store, dataset)
    if store and name:
        with trying():
            RowSelection(store, _read(store, name)[1], request)
    is_sound = not found
    with trying():
        request.check()
        with _open(request, name or dataset or "dataset", store, watch, is_trial=True) as target:
            state = target.read()
            if store and name and is_sound:
                update, _ = _prepare(store, name, request, target, watch, state)
                target.check(len(update.planned.columns))
            else:
                target.check(0)
    if not name:
        cause = "The lake has no rows for this push yet, so its columns were not checked."
        found.append(note("not-checked", cause))
    return found


def _open(
    request: PushRequest, dataset: str, lake: Store | None, watch: Watch, is_trial: bool = False
) -> AbstractContextManager[Target]:
    if location := request.delta_location:
        if lake and is_within(location, lake.location):
            raise UsageError(
                f"{location} is inside the lake, where a glob would count its rows twice. "
                "Choose a place outside it."
            )
        with _needing_extra("delta"):
            from ingest.delivery.delta import DeltaTarget
        return nullcontext(DeltaTarget(location, dataset, watch))
    with _needing_extra("postgres"):
        from ingest.delivery.postgres import connect
    return connect(request, dataset, watch, is_trial)


def _push(
    store: Store, dataset: str, request: PushRequest, target: Target, watch: Watch
) -> PushReport:
    # The target is read before the lake, so that the loser of a race never restores older rows.
    state = target.read()
    update, rows = _prepare(store, dataset, request, target, watch, state)
    old, new, loaded = update.old.units, update.planned.units, set(update.loaded)
    numbers = {tag: one.number for tag, one in new.items() if one.number in loaded}
    if update.planned != state:
        target.check(len(rows.columns))
        try:
            target.write(update, rows.reader(numbers, update.counted))
        except Exception:
            if rows.failure:
                raise rows.failure from None
            raise
    return PushReport(
        added=len(numbers.keys() - old.keys()),
        replaced=len(numbers.keys() & old.keys()),
        removed=len(old.keys() - new.keys()),
        unchanged=len(update.kept),
        rows=update.counted.total(),
        total_rows=sum(unit.rows for unit in update.state().units.values()),
        dataset=dataset,
        target=request.shown,
        table=target.table,
        findings=(*rows.snapshot.findings, *rows.findings),
    )


def _prepare(
    store: Store,
    dataset: str,
    request: PushRequest,
    target: Target,
    watch: Watch,
    state: PushState | None,
) -> tuple[Update, Rows]:
    old, table = state or PushState(dataset=dataset), target.table or request.shown
    if old.dataset != dataset:
        message = (
            f"{table} holds the dataset {old.dataset}, and was left alone. "
            f"Choose another table for {dataset}."
        )
        raise coded(UsageError(message), "other-dataset")
    units, current = _read(store, dataset)
    rows = Rows(store, current, request, target, watch)
    shape = PushState(
        dataset=dataset, columns=rows.columns, partitions=rows.partitions, comments=rows.comments
    )
    by_tag = {manifest.tag: manifest for manifest in units.manifests}
    if doubts := about(table, review(old, shape, by_tag, request, store.location)):
        raise held(doubts)
    wanted = fingerprints(rows.snapshot, rows.recipe, bool(request.where or request.decoded))
    return plan(target, old, shape, wanted, by_tag), rows


def _resolve(store: Store, dataset: str) -> str:
    """DATASET or DATASET/TABLE, as the target's record spells it."""
    return "/".join(filter(None, snapshot.split_name(dataset, catalog.datasets(store))))


def _read(store: Store, name: str) -> tuple[catalog.Catalog, snapshot.Snapshot]:
    dataset, table = snapshot.split_name(name, catalog.datasets(store))
    units = catalog.read(store, dataset)
    if units.unreadable:
        raise PermanentError(
            f"{dataset} has {plural(len(units.unreadable), 'unreadable manifest')}, so nothing "
            "was pushed. Run `ingest verify`."
        )
    return units, snapshot.of_units(store, units, table=table)


@contextmanager
def _needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise missing_extra("This target", extra) from None
