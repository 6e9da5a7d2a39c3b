"""The addresses of the pages. Every link is made here, so that all are under INGEST_ROOT_PATH."""

from contextvars import ContextVar
from urllib.parse import quote, urlencode

from starlette.requests import Request

ROOT: ContextVar[str] = ContextVar("root")


def address(path: str, /, **query: object) -> str:
    """Empty values are left out. An empty path means the page itself."""
    given = {name: value for name, value in query.items() if value}
    text = urlencode(given, doseq=True, errors="replace")
    path = path and ROOT.get() + path
    return f"{path}?{text}" if text else path


def path_of(request: Request) -> str:
    """Without the root."""
    return str(request.scope["path"]).removeprefix(ROOT.get())


def way_back(request: Request) -> str:
    """The page that was asked for. A form's address is no page to come back to."""
    path, query = request.scope["raw_path"], request.scope["query_string"]
    asked: bytes = path + b"?" + query if query else path
    return asked.decode("latin-1") if request.method == "GET" else address("/")


def job(id: str, **query: object) -> str:
    return address(f"/jobs/{quote(id, safe='')}", **query)


def mirror(name: str, action: str) -> str:
    return address(f"/mirrors/{quote(name, safe='')}/{action}")


def dataset(name: str, lake: str | None) -> str:
    return address(f"/datasets/{quote(name)}", lake=lake)


def source(name: str, **query: object) -> str:
    return address(f"/sources/{quote(name, safe='/:')}", **query)
