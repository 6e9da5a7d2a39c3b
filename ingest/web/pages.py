"""Rendering pages. Each is whole in itself, and may run no script or style but its own."""

import base64
import hashlib
from importlib.resources import files

from humanize import naturalsize, naturaltime
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from ingest.text import plural, printable

_FOLDER = files("ingest.web") / "templates"
_STYLE = Markup((_FOLDER / "style.css").read_text("utf-8"))
_SCRIPT = Markup((_FOLDER / "live.js").read_text("utf-8"))


def _allow(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_allow(_STYLE)}; script-src {_allow(_SCRIPT)}; "
        "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


_templates = Environment(
    loader=PackageLoader("ingest.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(style=_STYLE, script=_SCRIPT)
_templates.filters.update(
    size=naturalsize, relative=naturaltime, plural=plural, number="{:,}".format
)


def page(request: Request, name: str, status: int = 200, **values: object) -> Response:
    template = _templates.get_template(f"{name}.html")
    return HTMLResponse(template.render(request=request, **values), status, _HEADERS)


def refusal(request: Request, status: int, reason: str) -> Response:
    """A page for a browser, and JSON for a program."""
    if "text/html" in request.headers.get("accept", "") and request.scope["path"][:4] != "/v1/":
        response = page(request, "sign_in" if status == 401 else "error", status, reason=reason)
    else:
        response = JSONResponse({"detail": printable(reason)}, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
