"""Planning `ingest accept`: publish the holds that were accepted."""

from ingest.core.model import FetchedFile, RemoteFile, ReviewTerms
from ingest.core.options import ConvertOptions
from ingest.core.urls import origin_of
from ingest.lake.writer import LakeWriter
from ingest.mirror.planning import LAKE_ORIGIN, Plan
from ingest.mirror.work import Rebuilding


def plan_accept(plan: Plan, dataset: str, lake_writer: LakeWriter) -> None:
    """Bytes that the lake did not keep are fetched again. If they have changed, they are held."""
    states = lake_writer.dataset_state(dataset)
    for manifest in states.units.manifests if states.units else ():
        if not ((hold := manifest.hold) and hold.accepted):
            continue
        current = manifest.current
        terms = hold.terms or ReviewTerms(options=current.options if current else ConvertOptions())
        unit = manifest.unit([*map(_as_listed, hold.files), *hold.listed])
        plan.queue(
            unit,
            LAKE_ORIGIN if hold.kept else origin_of(unit.files[0].url),
            planned_commit=current.commit if current else None,
            force=True,
            dropped_columns=states.dropped_columns,
            rebuilding=Rebuilding(files=hold.files, options=terms.options) if hold.kept else None,
            terms=terms,
        )


def _as_listed(file: FetchedFile) -> RemoteFile:
    return RemoteFile(**file.model_dump(exclude={"sha256", "proof"}))
