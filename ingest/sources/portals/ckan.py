"""A dataset or a search of any CKAN portal, through its action API."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, quote, unquote, urlencode

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.interfaces import OriginClient, Reply
from ingest.core.model import RemoteFile
from ingest.core.settings import Settings
from ingest.core.urls import root_of, split_url
from ingest.sources.base import read_filters
from ingest.sources.naming import dataset_name
from ingest.sources.portals import portal
from ingest.sources.portals.base import PortalSource
from ingest.sources.portals.portal import Json
from ingest.sources.portals.resources import Package

_FACETS = ("organization", "groups", "tags", "res_format", "license_id")
_SEARCH_FILTERS = ("q", "fq", *_FACETS, *portal.RESOURCE_FILTERS)
_PAGE_ROWS = 200
_PATH = re.compile(
    r"(?P<prefix>.*?)(?:/(?:[a-z]{2}_[A-Z]{2}|en|es|pt|fr|de|it|nl))?"
    r"(?:/dataset(?:/(?P<name>[^/]+)(?:/resource/(?P<resource>[^/]+)(?:/.*)?)?)?"
    r"|/organization/(?P<organization>[^/]+)|/group/(?P<groups>[^/]+))?/*"
)


class CkanSource(PortalSource):
    def __init__(self, uri: str, trusted: bool = True) -> None:
        """`trusted` is whether the user called this a portal, which lets it have the token."""
        self.base, self.name, query = _parse(uri)
        known = portal.RESOURCE_FILTERS if self.name else _SEARCH_FILTERS
        self._filters = read_filters(query, known, uri)
        self._trusted = trusted
        self._page = f"{self.base}/dataset" + (f"/{quote(self.name)}" if self.name else "")
        super().__init__(f"ckan+{self._page}{f'?{query}' if query else ''}", self._filters)

    def packages(
        self, client: OriginClient, settings: Settings, restricted: bool
    ) -> Iterator[Package]:
        token = token_for(self.base, settings, restricted or not self._trusted)
        api = _Api(self.base, client, token)
        for found in [api.show(self.name)] if self.name else api.search(self._filters):
            is_whole = "resources" in found or self.name
            package = api.package(found if is_whole else api.show(found["name"]))
            # Listing a unit again must not earn the portal a trust that it did not have.
            yield package if self._trusted else package._replace(uri=package.page)

    def names_package(self, key: str, page: str) -> bool:
        return page == self._page

    @classmethod
    def secret_headers(
        cls, file: RemoteFile, settings: Settings, restricted: bool
    ) -> Mapping[str, str]:
        """The portal's token for a file that the portal itself serves; nothing for any other."""
        link = file.portal
        if link and link.takes_token and is_on_portal(file.url, link.url):
            return token_for(link.url, settings, restricted)
        return {}


def _parse(uri: str) -> tuple[str, str, str]:
    """The portal's address, the dataset's name if there is one, and the filters as a query."""
    parts = split_url(uri.partition("+")[2])
    path = _PATH.fullmatch(parts.path)
    assert path, "every part of the pattern is optional"
    base = f"{parts.scheme}://{parts.netloc}{path['prefix']}"
    # A pasted search page also says how it was shown.
    pairs = [
        (key, value)
        for key, value in parse_qsl(parts.query, keep_blank_values=True)
        if key not in ("sort", "page") and not key.startswith("_") and (value or key != "q")
    ]
    pairs += [(key, unquote(path[key])) for key in ("resource", *_FACETS[:2]) if path[key]]
    return base, unquote(path["name"] or ""), urlencode(pairs)


def recognise(page: str, client: OriginClient) -> CkanSource | None:
    """The dataset that a plain URL shows, if its host answers as CKAN does."""
    source = CkanSource(f"ckan+{page}", trusted=False)
    reply = client.get(f"{source.base}/api/3/action/package_show?id={quote(source.name)}")
    return source if "success" in (portal.json_object(reply) or {}) else None


def token_for(url: str, settings: Settings, restricted: bool) -> dict[str, str]:
    """The token's header, if the portal at `url` may have it."""
    if settings.ckan_url:
        own = root_of(settings.ckan_url) + split_url(settings.ckan_url).path.rstrip("/")
        allowed = f"{url}/".startswith(f"{own}/")
    else:
        allowed = not restricted
    token = settings.ckan_token if allowed else None
    return portal.token_header("Authorization", token, "INGEST_CKAN_TOKEN")


def is_on_portal(url: str, portal_url: str) -> bool:
    try:
        return root_of(url) == root_of(portal_url)
    except UsageError:
        return False


class _Api:
    def __init__(self, base: str, client: OriginClient, token: dict[str, str]) -> None:
        self._base = base
        self._client = client
        self._token = token

    def show(self, name: str) -> Json:
        return self._call("package_show", {"id": name}, f"{self._base}/dataset/{name}")

    def search(self, filters: Mapping[str, list[str]]) -> list[Json]:
        terms = [f"{key}:{_phrase(value)}" for key in _FACETS for value in filters.get(key, ())]
        query = {
            "q": " ".join(filters.get("q", ())),
            "fq": " AND ".join([*terms, *(f"({term})" for term in filters.get("fq", ()))]),
            # The default order follows each edit, which would shift the pages as we read them.
            "sort": "name asc",
            "rows": str(_PAGE_ROWS),
            "include_private": "true" if self._token else "",
        }
        query = {key: value for key, value in query.items() if value}

        def read_page(_pages: int, start: int) -> tuple[int | None, list[Json]]:
            page = self._call("package_search", {**query, "start": str(start)}, self._base)
            results = portal.objects_in(page, "results", self._base)
            return portal.count_of(page.get("count")), results

        return portal.read_pages(read_page, self._base)

    def package(self, found: Json) -> Package:
        name = portal.required_text(found, "name", self._base)
        page = f"{self._base}/dataset/{quote(name, safe='')}"

        def takes_token(resource: Json, url: str) -> bool:
            may_be_private = bool(found.get("private")) or resource.get("url_type") == "upload"
            return bool(self._token) and may_be_private and is_on_portal(url, self._base)

        def row_count_url(resource: Json, url: str) -> str | None:
            # A dump with a filter or a limit has fewer rows than its table.
            is_part = re.search(r"[?&](limit|offset|filters|q|distinct)=", url)
            if is_part or portal.text_of(resource.get("datastore_active")).lower() != "true":
                return None
            query = urlencode({"resource_id": portal.text_of(resource.get("id")), "limit": 0})
            return f"{self._base}/api/3/action/datastore_search?{query}"

        address = self._base.partition("://")[2]
        return Package(
            key=f"ckan:{address}/{portal.text_of(found.get('id')) or name}",
            uri=f"ckan+{page}",
            page=page,
            dataset=dataset_name(address.partition("/")[0], name),
            resources=portal.ckan_resources(found, page, takes_token, row_count_url),
        )

    def _call(self, action: str, query: Mapping[str, str], subject: str) -> Json:
        url = f"{self._base}/api/3/action/{action}?{urlencode(query)}"
        reply = self._client.get(url, self._token)
        document = portal.json_object(reply) or {}
        result = document.get("result")
        if reply.status == 200 and document.get("success") and isinstance(result, dict):
            return result
        error = document.get("error")
        if not isinstance(error, dict):
            raise self._not_ckan(reply, subject)
        detail = "; ".join(
            str(value) if key in ("__type", "message") else f"{key}: {value}"
            for key, value in error.items()
        )
        for secret in self._token.values():
            detail = detail.replace(secret, "***")
        raise PermanentError(
            f"{subject}: the portal answered {reply.status} ({detail[:300]}).{self._remedy(reply)}"
        )

    def _not_ckan(self, reply: Reply, subject: str) -> TransientError | PermanentError:
        if reply.status == 200:
            return TransientError(
                f"{subject}: the portal answered with a page that is not CKAN's JSON."
                " It may be under maintenance, or not be CKAN."
            )
        remedy = self._remedy(reply) if reply.status in (401, 403) else ""
        return PermanentError(
            f"{subject}: no CKAN API answers at {self._base}/api/3/action ({reply.status})."
            + (remedy or " Check the address. For Brazil's portals use saude:NAME or dadosgov:ID.")
        )

    def _remedy(self, reply: Reply) -> str:
        if reply.status not in (401, 403):
            return " Check the dataset's name or the search."
        if self._token:
            return " Check that INGEST_CKAN_TOKEN is valid and may read it."
        return " If it is private, set INGEST_CKAN_TOKEN, and INGEST_CKAN_URL to this portal."


def _phrase(value: str) -> str:
    """A value in Solr's syntax."""
    return (
        value
        if re.fullmatch(r"\w[\w-]*", value)
        else '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    )
