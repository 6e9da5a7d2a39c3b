"""dados.gov.br, which has an API of its own and wants a key."""

import re
from collections.abc import Iterator
from functools import partial

from ingest.errors import PermanentError, TransientError, UsageError
from ingest.interfaces import OriginClient
from ingest.settings import Settings
from ingest.sources.base import read_filters
from ingest.sources.naming import dataset_name
from ingest.sources.portals import portal
from ingest.sources.portals.portal import PortalSource, text_of
from ingest.sources.portals.resources import Package, Resource

_KEY = "INGEST_DADOSGOV_TOKEN"


def parse(spelling: str) -> PortalSource:
    name, _, query = spelling.partition(":")[2].partition("?")
    if not re.fullmatch(r"[\w-]+", name):
        raise UsageError(
            f"{spelling}: write dadosgov:ID, with the dataset's id or its page's name."
        )
    filters = read_filters(query, portal.RESOURCE_FILTERS, spelling)
    return PortalSource(spelling, partial(_read, name), filters)


def _read(
    name: str, browser: OriginClient, settings: Settings, _restricted: bool
) -> Iterator[Package]:
    spelling, base = f"dadosgov:{name}", settings.dadosgov_url.rstrip("/")
    key = portal.token_header("chave-api-dados-abertos", settings.dadosgov_token, _KEY)
    reply = browser.get(f"{base}/dados/api/publico/conjuntos-dados/{name}", key)
    found = portal.json_object(reply)
    # Without a valid key the portal has answered both 401 and a login page with 200.
    is_page = reply.status == 200 and found is None
    if is_page and key:
        raise TransientError(
            f"{spelling}: the portal answered with a page, not JSON. It may be under maintenance,"
            f" or {_KEY} may have expired."
        )
    if is_page or reply.status in (401, 403):
        problem = "refused the key" if key else "wants a key"
        raise PermanentError(
            f"{spelling}: the portal {problem}. Set {_KEY} to the free key from your"
            " dados.gov.br account."
        )
    if reply.status != 200 or found is None:
        raise PermanentError(f"{spelling}: the portal answered {reply.status}. Check the id.")
    resources = [
        Resource(
            id=portal.resource_id(item, text_of(item.get("link"))),
            name=text_of(item.get("titulo")) or text_of(item.get("nomeArquivo")),
            format=text_of(item.get("formato")),
            url=text_of(item.get("link")),
            size=portal.size_of(item.get("tamanho")),
        )
        for item in portal.objects_in(found, "recursos", spelling)
    ]
    yield Package(
        key=f"dadosgov:{text_of(found.get('id')) or name}",
        spelling=spelling,
        page=f"{base}/dados/conjuntos-dados/{name}",
        dataset=dataset_name("dadosgov", text_of(found.get("nome")) or name),
        resources=resources,
    )
