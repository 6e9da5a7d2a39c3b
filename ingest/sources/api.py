"""A paged JSON API as one unit: any, by `api+https://…`, or the Ministry of Health's DEMAS."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.findings import Finding, doubt
from ingest.core.interfaces import OriginClient
from ingest.core.model import PortalLink, RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import safe_name, suggest
from ingest.core.urls import (
    if_signed,
    normalise,
    root_of,
    split_url,
    without_keys,
    without_signature,
)
from ingest.sources.base import Source
from ingest.sources.matching import StoredUnits
from ingest.sources.naming import dataset_name, name_in, stem_of, title_of_path
from ingest.sources.portals.portal import json_object
from ingest.transfer.paging.cursors import PLACEHOLDER

_NUMBER = re.compile(r"\{(offset|page(:[01])?|offset_or_page|cursor(:[\w.$@-]+)?)\}")
_PAGE_SIZE = re.compile(
    r"(?i)\$?(limite?|per_?page|(page|tamanho)_?(size|pagina)|size|top|rows|itens)"
)
_PAGE_NUMBER = re.compile(r"(?i)\$?(offset|skip|page|pagina)")
_DEMAS_LIMIT = "1000"


class _PagedSource(Source):
    """The same rows in pages of another size are the same unit. Other filters make another.

    Another key does not, unless the job has both.
    """

    _id: str
    _dataset: str

    def datasets(self) -> Collection[str]:
        return [self._dataset]

    def covers(self, state: UnitState) -> bool:
        return without_keys(state.unit_id) == without_keys(self._id)

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        return stored.find_alike(unit.id, self.uri, without_keys)

    def _unit(self, address: str, findings: tuple[Finding, ...] = ()) -> Unit:
        path, _, query = without_keys(self._id).partition("?")
        words = [stem_of(name_in(path.rstrip("/").rpartition("/")[2].rpartition(":")[2]))]
        name = safe_name("-".join([*words, *(f"{key}_{text}" for key, text in parse_qsl(query))]))
        file = RemoteFile(
            url=without_signature(f"api+{address}"),
            signed_url=if_signed(f"api+{address}"),
            name=f"{name}.json",
            # The links to its next pages are held to the same rules as a portal's.
            portal=PortalLink(url=root_of(address)),
        )
        return Unit(
            id=self._id,
            source=without_signature(self.uri),
            signed_source=if_signed(self.uri),
            dataset=self._dataset,
            name=name,
            files=(file,),
            findings=findings,
            required=True,
        )


class ApiSource(_PagedSource):
    def __init__(self, uri: str) -> None:
        parts = split_url(
            re.sub(r"(?i)%7B(offset|page|cursor)%7D", r"{\1}", uri.removeprefix("api+"))
        )
        self._address = parts._replace(path=parts.path or "/", fragment="").geturl()
        super().__init__(f"api+{self._address}")
        numbers = _NUMBER.findall(self._address)
        if len(numbers) > 1:
            raise UsageError(
                "An API's address may have {offset}, {page} or {cursor}, and only once."
            )
        if "{cursor" in self._address and not PLACEHOLDER.search(self._address):
            raise UsageError("{cursor} must be the value of a parameter, as in ?after={cursor}.")
        shown = urlsplit(without_signature(self._address))
        pairs = parse_qsl(shown.query, keep_blank_values=True)
        filters = [pair for pair in pairs if not _is_about_paging(*pair)]
        path = _NUMBER.sub("", shown.path)
        self._id = "api+" + normalise(f"{root_of(self._address)}{path}?{urlencode(filters)}")
        self._dataset = dataset_name(parts.netloc, title_of_path(path).removesuffix(".json"))

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        yield self._unit(self._address)


class DemasSource(_PagedSource):
    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        endpoint, _, query = uri.partition(":")[2].partition("?")
        self._endpoint = endpoint.strip("/")
        if not re.fullmatch(r"[\w-]+(/[\w-]+)*", self._endpoint):
            raise UsageError(
                f"{uri}: name an endpoint, as in demas:cnes/estabelecimentos?codigo_uf=14."
                " `ingest sources demas` lists the main ones."
            )
        pairs = parse_qsl(query, keep_blank_values=True)
        self._limit = dict(pairs).get("limit", _DEMAS_LIMIT)
        self._filters = sorted(pair for pair in pairs if pair[0] != "limit")
        if "offset" in dict(pairs) or not re.fullmatch("[1-9][0-9]{0,5}", self._limit):
            raise UsageError(f"{uri}: leave out offset, and give limit as the rows in one page.")
        address = f"demas:{self._endpoint}?{urlencode(self._filters)}"
        self._id = without_signature(address.removesuffix("?"))
        self._dataset = demas_dataset(self._endpoint)

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        base = settings.demas_url.rstrip("/")
        known = self._parameters(client, base) if self._filters else None
        ignored = tuple(
            doubt(
                "unproven",
                f"DEMAS describes no filter {name!r} there, and may give all the rows.",
                suggest(name, known).strip(),
            )
            for name in dict(self._filters)
            if known is not None and name not in known
        )
        query = urlencode([*self._filters, ("limit", self._limit)])
        yield self._unit(f"{base}/{self._endpoint}?{query}&offset={{offset_or_page}}", ignored)

    def _parameters(self, client: OriginClient, base: str) -> list[str] | None:
        """None if the API's description does not tell. It has been invalid JSON at times."""
        with suppress(PermanentError, TransientError, KeyError, TypeError):
            paths = (json_object(client.get(f"{base}/static/swagger.json")) or {})["paths"]
            return [str(one["name"]) for one in paths[f"/{self._endpoint}"]["get"]["parameters"]]
        return None


def demas_dataset(endpoint: str) -> str:
    return dataset_name("demas", endpoint.replace("/", "-"))


def _is_about_paging(name: str, value: str) -> bool:
    if _PAGE_NUMBER.fullmatch(name) and value in ("0", "1"):
        return True
    return bool(_NUMBER.search(value) or (_PAGE_SIZE.fullmatch(name) and value.isdecimal()))
