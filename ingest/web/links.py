"""The addresses of the dashboard's pages."""

from urllib.parse import quote, urlencode


def address(path: str, /, **query: object) -> str:
    """Empty values are left out."""
    given = {name: value for name, value in query.items() if value}
    text = urlencode(given, doseq=True, errors="replace")
    return f"{path}?{text}" if text else path


def job(id: str, **query: object) -> str:
    return address(f"/jobs/{quote(id, safe='')}", **query)


def dataset(name: str, lake: str | None) -> str:
    return address(f"/datasets/{quote(name)}", lake=lake)


def source(name: str, **query: object) -> str:
    return address(f"/sources/{quote(name, safe='/:')}", **query)
