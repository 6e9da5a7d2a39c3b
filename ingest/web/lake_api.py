"""The JSON routes that read the server's lake. Their docstrings are what OpenAPI shows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from ingest.core.errors import IngestError, PermanentError, UsageError
from ingest.lake.metadata import catalog
from ingest.lake.query import snapshot
from ingest.lake.reports import changes, coverage, schema_changes
from ingest.lake.storage import open_store
from ingest.lake.storage.base import Store
from ingest.web.api import MAX_PAGE, problems
from ingest.web.coverage_cache import is_published
from ingest.web.language import gettext as _
from ingest.web.state import Service, Shared

log = logging.getLogger(__name__)


class DatasetSummary(BaseModel):
    dataset: str
    units: int
    rows: int
    bytes: int
    last_published: datetime | None
    newest_period: str | None


class DatasetList(BaseModel):
    datasets: list[DatasetSummary]


class DatasetDetail(DatasetSummary):
    """`schema` and `coverage` are what the commands of those names print."""

    columns: list[schema_changes.ColumnHistory] = Field(serialization_alias="schema")
    coverage: coverage.Coverage


routes = APIRouter(responses=problems(404, 422))


@routes.get("/v1/changes")
def list_changes(
    service: Shared,
    dataset: Annotated[str | None, Query(description="Default: all datasets.")] = None,
    after: Annotated[str | None, Query(description="The cursor of the last answer.")] = None,
    limit: Annotated[int | None, Query(ge=1, le=MAX_PAGE, description="Default: all.")] = None,
) -> changes.Changes:
    """The units that were added, replaced or removed since a cursor."""
    with _reading(service) as store:
        return changes.changes(store, _known(store, dataset) if dataset else None, after, limit)


@routes.get("/v1/datasets")
def list_datasets(service: Shared) -> DatasetList:
    """Each dataset of the lake, with its size and its freshness."""
    with _reading(service) as store:
        reports = coverage.coverage(store.location) if catalog.datasets(store) else []
    return DatasetList(
        datasets=[DatasetSummary(**dict(report)) for report in reports if is_published(report)]
    )


@routes.get("/v1/datasets/{name:path}")
def get_dataset(
    service: Shared, name: Annotated[str, Path(description="Such as sih/rd.")]
) -> DatasetDetail:
    """A dataset's schema and coverage. Its name may have slashes, as in sih/rd."""
    with _reading(service) as store:
        name = _known(store, name)
        (report,) = coverage.coverage(store.location, name)
        columns = schema_changes.describe(snapshot.take(store, name))
    return DatasetDetail(**dict(report), columns=columns, coverage=report)


@contextmanager
def _reading(service: Service) -> Iterator[Store]:
    """A lake that no job has written to yet is empty, which is no error."""
    with lake_errors():
        yield open_store(service.own_lake())


@contextmanager
def lake_errors() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except PermanentError as error:
        raise HTTPException(503, str(error)) from error
    except (IngestError, OSError) as error:
        log.warning("%s", error)
        raise HTTPException(
            503, _("The lake cannot be read. The server's log has more.")
        ) from error


def _known(store: Store, dataset: str) -> str:
    names = catalog.datasets(store)
    if (name := dataset.strip("/")) not in names:
        raise HTTPException(404, str(catalog.unknown_dataset(dataset, names)))
    return name
