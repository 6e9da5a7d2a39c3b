"""The table of sources, by the scheme that starts their URI."""

import re
from collections.abc import Mapping, Sequence

from ingest.core.errors import UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Published, RemoteFile, Unit
from ingest.core.registry import PluginError, Registry
from ingest.core.settings import Settings
from ingest.core.text import suggest
from ingest.core.urls import scheme_of, without_signature, without_signatures
from ingest.core.value import replace
from ingest.sources.base import NothingListedError, Source
from ingest.sources.template import TemplateSource
from ingest.sources.template_fields import is_template
from ingest.transfer.registry import TRANSPORTS

SOURCES = Registry[type[Source]](
    "ingest.sources",
    {
        "https": "ingest.sources.web.url:UrlSource",
        "http": "ingest.sources.web.url:UrlSource",
        "links+https": "ingest.sources.web.links:LinksSource",
        "links+http": "ingest.sources.web.links:LinksSource",
        "api+https": "ingest.sources.api:ApiSource",
        "api+http": "ingest.sources.api:ApiSource",
        "demas": "ingest.sources.api:DemasSource",
        "ftp": "ingest.sources.files:ServerSource",
        "ftps": "ingest.sources.files:ServerSource",
        "sftp": "ingest.sources.files:ServerSource",
        "webdav+https": "ingest.sources.files:ServerSource",
        "webdav+http": "ingest.sources.files:ServerSource",
        "s3": "ingest.sources.files:ServerSource",
        "file": "ingest.sources.files:LocalSource",
        "ckan+https": "ingest.sources.portals.ckan:CkanSource",
        "ckan+http": "ingest.sources.portals.ckan:CkanSource",
        "datasus": "ingest.sources.datasus.source:DatasusSource",
        "saude": "ingest.sources.portals.saude:SaudeSource",
        "dadosgov": "ingest.sources.portals.dadosgov:DadosGovSource",
    },
    requires=("units", "stored_id", "review"),
)
_REFERENCE = re.compile(r"datasus:/*(ref|kit|sigtap|cnes/base)(/|\?|$)", re.IGNORECASE)
_SCHEME = re.compile(r"([A-Za-z][\w+-]+:)")


def is_path(uri: str) -> bool:
    return not _SCHEME.match(uri)


def parse_source(uri: str) -> Source:
    """Check a URI without touching the network."""
    if not uri.strip() or re.search(r"[\x00-\x1f]|%00", uri):
        raise UsageError("A source is empty or holds a control character.")
    if not is_path(uri):
        scheme, _, rest = uri.strip().partition(":")
        uri = f"{scheme.lower()}:{rest}"
    try:
        return TemplateSource(uri, _parse_one) if is_template(uri) else _parse_one(uri)
    except UsageError as error:
        shown = str(error).replace(uri, without_signature(uri))
        raise UsageError(without_signatures(shown)) from None


def _parse_one(uri: str) -> Source:
    return _class_of(uri)(uri)


def relist(unit: Unit, client: OriginClient, settings: Settings, restricted: bool) -> Unit | None:
    """The unit as its server shows it now, under the same id and dataset; None if it is gone."""
    return relist_at(unit.files[0].fallback, unit, client, settings, restricted)


def fallbacks_after(unit: Unit, settings: Settings) -> Sequence[str]:
    """The copies that are still to be tried, if the unit's own server fails."""
    copies = list(_class_of(unit.source).fallbacks(settings))
    own = unit.files[0].fallback
    return copies[copies.index(own) + 1 :] if own in copies else copies


def relist_at(
    fallback: str | None, unit: Unit, client: OriginClient, settings: Settings, restricted: bool
) -> Unit | None:
    before, source = unit.files[0], _parse_one(unit.signed_source or unit.source)
    try:
        for listed in source.units_at(fallback, client, settings, restricted):
            file = listed.files[0]
            is_same_file = not listed.skip and (
                file.resource_id == before.resource_id
                if file.resource_id
                else file.url == before.url
            )
            if listed.id == (unit.listed_as or unit.id) or is_same_file:
                # A file's own URL tells nothing of its signature, twins, index or partitions.
                signed_url = before.signed_url if file.url == before.url else None
                file = replace(file, signed_url=file.signed_url or signed_url, twins=before.twins)
                files = (replace(file, portal=file.portal or before.portal), *listed.files[1:])
                return replace(
                    listed,
                    id=unit.id,
                    dataset=unit.dataset,
                    partitions=listed.partitions or unit.partitions,
                    files=files,
                    listed_as=unit.listed_as,
                    required=unit.required,
                    findings=tuple(dict.fromkeys([*unit.findings, *listed.findings])),
                )
    except NothingListedError:
        pass
    return None


def review(unit: Unit, published: Published | None) -> Unit:
    """Apply the source's rules that compare the origin's offer with what is published."""
    return _class_of(unit.source).review(unit, published) if published and not unit.skip else unit


def secret_headers(
    uri: str, file: RemoteFile, settings: Settings, restricted: bool
) -> Mapping[str, str]:
    """What the source at `uri` wants sent with the request for one of its files."""
    return _class_of(uri).secret_headers(file, settings, restricted)


def _class_of(uri: str) -> type[Source]:
    scheme = "file" if is_path(uri) else scheme_of(uri)
    if _REFERENCE.match(uri):
        from ingest.sources.datasus.references import source_class

        return source_class(uri)
    try:
        found = SOURCES.get(scheme)
        # A plug-in's transport makes its URLs sources too, unless a source has that scheme.
        if not found and (transport := TRANSPORTS.get(scheme)):
            found = SOURCES.get("ftp" if hasattr(transport, "list_folder") else "https")
    except PluginError as error:
        raise UsageError(str(error)) from None
    if found:
        return found
    # Only the scheme is shown: the rest may hold a password.
    starts = [
        f"{name}://" if re.search("tps?$|^file$|^s3$", name) else f"{name}:"
        for name in SOURCES.names()
    ]
    raise UsageError(
        f"Unknown kind of source '{scheme}:'.{suggest(f'{scheme}:', starts)} A source starts with"
        f" {', '.join(starts)} or is a path; write ./ before a path with a colon."
    )
