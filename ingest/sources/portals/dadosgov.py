"""dados.gov.br, which has an API of its own and wants a key."""

import re

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.settings import Settings
from ingest.sources.base import read_filters
from ingest.sources.naming import dataset_name
from ingest.sources.portals import portal
from ingest.sources.portals.base import PortalSource
from ingest.sources.portals.portal import text_of
from ingest.sources.portals.resources import Package, Resource

_KEY = "INGEST_DADOSGOV_TOKEN"


class DadosGovSource(PortalSource):
    def __init__(self, uri: str) -> None:
        self._name, _, query = uri.partition(":")[2].partition("?")
        if not re.fullmatch(r"[\w-]+", self._name):
            raise UsageError(f"{uri}: write dadosgov:ID, with the dataset's id or its page's name.")
        super().__init__(uri, read_filters(query, portal.RESOURCE_FILTERS, uri))

    def packages(self, client: OriginClient, settings: Settings, restricted: bool) -> list[Package]:
        return [_read(self._name, client, settings)]

    def names_package(self, key: str, page: str) -> bool:
        return key == f"dadosgov:{self._name}" or page.endswith(f"/conjuntos-dados/{self._name}")


def _read(name: str, client: OriginClient, settings: Settings) -> Package:
    uri, base = f"dadosgov:{name}", settings.dadosgov_url.rstrip("/")
    key = portal.token_header("chave-api-dados-abertos", settings.dadosgov_token, _KEY)
    reply = client.get(f"{base}/dados/api/publico/conjuntos-dados/{name}", key)
    found = portal.json_object(reply)
    # Without a valid key the portal has answered both 401 and a login page with 200.
    is_page = reply.status == 200 and found is None
    if is_page and key:
        raise TransientError(
            f"{uri}: the portal answered with a page, not JSON. It may be under maintenance,"
            f" or {_KEY} may have expired."
        )
    if is_page or reply.status in (401, 403):
        problem = "refused the key" if key else "wants a key"
        raise PermanentError(
            f"{uri}: the portal {problem}. Set {_KEY} to the free key from your"
            " dados.gov.br account."
        )
    if reply.status != 200 or found is None:
        raise PermanentError(f"{uri}: the portal answered {reply.status}. Check the id.")
    resources = [
        Resource(
            id=portal.resource_id(item, text_of(item.get("link"))),
            name=text_of(item.get("titulo")) or text_of(item.get("nomeArquivo")),
            format=text_of(item.get("formato")),
            url=text_of(item.get("link")),
            size=portal.size_of(item.get("tamanho")),
        )
        for item in portal.objects_in(found, "recursos", uri)
    ]
    return Package(
        key=f"dadosgov:{text_of(found.get('id')) or name}",
        uri=uri,
        page=f"{base}/dados/conjuntos-dados/{name}",
        dataset=dataset_name("dadosgov", text_of(found.get("nome")) or name),
        resources=resources,
    )
