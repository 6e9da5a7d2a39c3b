"""The Saude portal: CKAN's data behind a Next.js site, whose paths change with each deploy."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, urlencode

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.settings import Settings
from ingest.sources.base import read_filters
from ingest.sources.naming import dataset_name
from ingest.sources.portals import portal
from ingest.sources.portals.base import PortalSource
from ingest.sources.portals.portal import Json
from ingest.sources.portals.resources import Package

_SEARCH = ("q", "groups", "tags", "res_format")
_BUILD_ID = re.compile(rb'__NEXT_DATA__.*?"buildId"\s*:\s*"([\w.-]+)"', re.DOTALL)


class SaudeSource(PortalSource):
    def __init__(self, uri: str) -> None:
        self._name, _, query = uri.partition(":")[2].partition("?")
        known = (*(() if self._name else _SEARCH), *portal.RESOURCE_FILTERS)
        filters = read_filters(query, known, uri)
        self._search = {key: filters[key] for key in _SEARCH if key in filters}
        if not self._search and not re.fullmatch(r"[\w-]+", self._name):
            raise UsageError(
                f"{uri}: name a dataset as its page does, as in saude:arboviroses-dengue,"
                " or search, as in saude:?q=dengue."
            )
        super().__init__(uri, filters)

    def packages(
        self, client: OriginClient, settings: Settings, restricted: bool
    ) -> Iterator[Package]:
        site = _Site(settings.saude_url.rstrip("/"), client)
        return map(site.package, [self._name] if self._name else site.search(self._search))

    def names_package(self, key: str, page: str) -> bool:
        return key.startswith("saude:") and page.endswith(f"/dataset/{quote(self._name)}")


class _Site:
    def __init__(self, base: str, client: OriginClient) -> None:
        self._base = base
        self._client = client
        self._build = self._read_build()

    def search(self, filters: Mapping[str, list[str]]) -> list[str]:
        def read_page(pages: int, _start: int) -> tuple[int | None, list[Json]]:
            query = urlencode({"page": [str(pages + 1)], **filters}, doseq=True)
            page = self._page(f"dataset.json?{query}")
            if page is None:
                raise TransientError(f"{self._base} has no catalogue page. It may have changed.")
            packages = portal.objects_in(page, "packages", self._base)
            return portal.count_of(page.get("numberOfPackages")), packages

        return [portal.text_of(each["name"]) for each in portal.read_pages(read_page, self._base)]

    def package(self, name: str) -> Package:
        slug = quote(name, safe="")
        found = self._page(f"dataset/{slug}.json?slug={slug}")
        if found is None or name not in (found.get("name"), found.get("id")):
            raise PermanentError(
                f"saude:{name}: the portal has no such dataset. Use the last part of the address"
                f" of its page, under {self._base}/dataset."
            )
        name = portal.required_text(found, "name", f"saude:{name}")
        page = f"{self._base}/dataset/{quote(name, safe='')}"
        return Package(
            key=f"saude:{portal.text_of(found.get('id')) or name}",
            uri=f"saude:{name}",
            page=page,
            dataset=dataset_name("saude", name),
            resources=portal.ckan_resources(found, page),
        )

    def _read_build(self) -> str:
        reply = self._client.get(f"{self._base}/")
        found = _BUILD_ID.search(reply.body)
        if not found:
            raise TransientError(
                f"{self._base}: the home page ({reply.status}) holds no build id. The portal may"
                " be under maintenance, or INGEST_SAUDE_URL may be wrong."
            )
        return found[1].decode()

    def _page(self, path: str, may_be_stale: bool = True) -> Json | None:
        """A page's data. An old build id and an unknown page both give 404, so look once more."""
        reply = self._client.get(f"{self._base}/_next/data/{self._build}/{path}")
        page = (portal.json_object(reply) or {}).get("pageProps")
        if reply.status == 200 and isinstance(page, dict):
            return page
        used, self._build = self._build, self._read_build()
        if used != self._build and may_be_stale:
            return self._page(path, may_be_stale=False)
        if used == self._build and reply.status == 404:
            return None
        raise TransientError(
            f"{reply.url} gave no data ({reply.status}). A deploy may be under way."
        )
