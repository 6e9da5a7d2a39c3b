"""`share://NAME/path`: files in a network folder, wherever each worker mounts it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from ingest import plugins


class ShareTransport:
    def __init__(self, settings: plugins.Settings, pool: plugins.Pool) -> None:
        """A transport that opens connections would borrow them from `pool`."""

    def check_access(self, url: str, policy: plugins.AddressPolicy) -> None:
        if policy.public_only:
            raise plugins.PermanentError("API jobs and portal links may not read a share.")

    def stat(self, file: plugins.RemoteFile, context: plugins.RequestContext) -> plugins.RemoteFile:
        with _reading(absent=plugins.PermanentError):
            facts = _path(file.url).stat()
        return file.model_copy(update={"size": facts.st_size, "stamp": _stamp(facts)})

    @contextmanager
    def open(
        self,
        file: plugins.RemoteFile,
        context: plugins.RequestContext,
        resume: plugins.Resume | None = None,
    ) -> Iterator[plugins.Body]:
        with _reading(absent=plugins.PermanentError), _path(file.url).open("rb") as stream:
            facts = os.fstat(stream.fileno())
            chunks = iter(lambda: stream.read(256 * 1024), b"")
            yield plugins.Body(chunks, size=facts.st_size, proof="size", stamp=_stamp(facts))
            if _stamp(os.fstat(stream.fileno())) != _stamp(facts):
                raise plugins.TransientError("the file changed while it was being read.")

    def list_folder(self, url: str, context: plugins.RequestContext) -> list[plugins.Entry]:
        with _reading(absent=plugins.RefusedError):
            return [_entry(url, path) for path in _path(url).iterdir()]


def _entry(folder_url: str, path: Path) -> plugins.Entry:
    url, facts = f"{folder_url.rstrip('/')}/{quote(path.name)}", path.stat()
    return plugins.Entry(url, path.name, path.is_dir(), facts.st_size, _stamp(facts), None)


def _path(url: str) -> Path:
    root = Path(os.environ.get("EXAMPLE_SHARES", "/mnt")).resolve()
    path = (root / unquote(url.partition("://")[2])).resolve()
    if not path.is_relative_to(root):
        raise plugins.PermanentError("the path leads out of EXAMPLE_SHARES.")
    return path


def _stamp(facts: os.stat_result) -> str:
    return f"{facts.st_mtime_ns}-{facts.st_size}"


@contextmanager
def _reading(absent: type[Exception]) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise absent("there is no such path under EXAMPLE_SHARES.") from None
    except OSError as error:
        raise plugins.TransientError(f"the share could not be read: {error}.") from None
