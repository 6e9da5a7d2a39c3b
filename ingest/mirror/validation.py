"""Checking a request before any work: at submit, and again on the worker that takes it."""

from collections.abc import Mapping

from pydantic import ValidationError

from ingest.core.errors import UsageError
from ingest.core.settings import Settings
from ingest.core.validation_errors import explain
from ingest.core.value import replace
from ingest.formats.options import check_options
from ingest.formats.registry import format_named
from ingest.lake.storage.location import check_dataset, is_within, normalise
from ingest.mirror.request import JobRequest
from ingest.sources.registry import parse_source


def checked_request(given: Mapping[str, object], settings: Settings) -> JobRequest:
    """The request in a form that means the same on any worker."""
    fields = dict(given)
    if isinstance(fields.get("sources"), str):
        fields["sources"] = [fields["sources"]]
    fields["to"] = fields.get("to") or settings.lake
    if not fields["to"]:
        raise UsageError("No lake is given. Pass --to FOLDER or s3://bucket, or set INGEST_LAKE.")
    try:
        request = JobRequest.model_validate(fields)
    except ValidationError as error:
        raise UsageError(explain(error.errors())) from None
    if not request.sources and not request.rebuild:
        raise UsageError("No source is given. Name a URL or a path; `ingest sources` lists more.")
    check_options(request.convert_options())
    if request.format:
        format_named(request.format)
    if request.dataset is not None:
        check_dataset(request.dataset)
    sources = [parse_source(uri) for uri in request.sources]
    if request.pushes and (request.restricted or not request.mirror):
        raise UsageError("Only a mirror of a config file can name a target to push to.")
    if request.restricted:
        if any(source.is_local for source in sources):
            raise UsageError("An API job cannot read a local path. Give a URL.")
        if settings.lake and not is_within(request.to, settings.lake):
            raise UsageError("An API job writes only under INGEST_LAKE. Leave `to` out to use it.")
    uris = tuple(dict.fromkeys(source.uri for source in sources))
    return replace(request, sources=uris, to=normalise(request.to))
