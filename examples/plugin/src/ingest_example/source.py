"""`list+https://host/files.txt`: the files whose addresses a text file lists."""

from collections.abc import Iterator
from urllib.parse import unquote, urljoin, urlsplit

from ingest import plugins


class ListSource(plugins.Source):
    def units(
        self, client: plugins.OriginClient, settings: plugins.Settings, restricted: bool
    ) -> Iterator[plugins.Unit]:
        reply = client.get(self.uri.removeprefix("list+"))
        if reply.status != 200:
            raise plugins.PermanentError(f"{self.uri}: the list gave HTTP {reply.status}.")
        lines = reply.body.decode("utf-8-sig", "replace").splitlines()
        urls = [urljoin(reply.url, line.strip()) for line in lines if line.strip()]
        if not urls:
            raise plugins.NothingListedError(f"{self.uri}: the list is empty.")
        dataset = plugins.dataset_name(urlsplit(self.uri).netloc, _stem(self.uri))
        for url in urls:
            # With `portal` set, the list cannot send a worker to its own disk or network.
            file = plugins.RemoteFile(
                url=url, name=_name(url), portal=plugins.PortalLink(url=reply.url)
            )
            yield plugins.Unit(
                id=plugins.normalise(url),
                source=self.uri,
                dataset=dataset,
                name=_stem(url),
                files=(file,),
            )


def _name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def _stem(url: str) -> str:
    return plugins.stem_of(_name(url))
