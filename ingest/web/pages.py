"""Rendering pages. Each is whole in itself, and may run no script or style but its own."""

import base64
import hashlib
import json
import logging
import re
import secrets
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from ingest.core.text import printable
from ingest.web import language, links, wording
from ingest.web.coverage_cache import is_code_table, is_published
from ingest.web.credentials import VISITOR
from ingest.web.language import gettext as _

log = logging.getLogger(__name__)

_FOLDER = files("ingest.web") / "templates"
_STYLE = Markup((_FOLDER / "style.css").read_text("utf-8"))
_SCRIPT = Markup((_FOLDER / "script.js").read_text("utf-8"))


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


def _prose(text: str) -> Markup:
    """A message in the reader's language, with what it puts between backticks set as code."""
    return Markup(
        re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(language.translated(text)))))
    )


def _as_markup(translate: Callable[..., str]) -> Callable[..., Markup]:
    """A template's message may have tags. What is put into it stays text."""

    def in_template(*message: object, **values: object) -> Markup:
        safe = {
            key: it if isinstance(it, int) else escape(_shown(it)) for key, it in values.items()
        }
        return Markup(translate(*message, **safe))

    return in_template


_templates = Environment(
    loader=PackageLoader("ingest.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    _=_as_markup(language.gettext),
    ngettext=_as_markup(language.ngettext),
    locale=language.locale,
    files_in_words=wording.files_in_words,
    style=_STYLE,
    script=_SCRIPT,
    links=links,
    meanings=wording.MEANINGS,
    nonce=secrets.token_hex,
    visitor=VISITOR.get,
)
_templates.filters.update(
    size=language.size,
    number=language.number,
    period=language.period,
    utc=wording.utc,
    rows=wording.rows,
    state_in_words=wording.state_in_words,
    prose=_prose,
    described=lambda text: text and language.gettext(text),
    translated=language.translated,
    in_words=wording.unit_in_words,
    short_source=wording.short_source,
    outcome_of_job=wording.outcome_of_job,
    outcome_of_run=wording.outcome_of_run,
    quoted=partial(json.dumps, ensure_ascii=False),
    shell=shlex.quote,
)
_templates.tests.update(published=is_published, code_table=is_code_table)


def page(request: Request, name: str, status: int = 200, **values: object) -> Response:
    html = _templates.get_template(f"{name}.html").render(
        request=request,
        now=datetime.now(UTC),
        flower_url=request.app.state.service.broker.settings.flower_url,
        **values,
    )
    return HTMLResponse(html, status, _HEADERS)


def download(content: bytes, name: str, media_type: str) -> Response:
    attachment = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(content, headers=_HEADERS | attachment, media_type=media_type)


def refusal(request: Request, status: int, reason: str, **values: object) -> Response:
    """A page for a browser, and JSON for a program."""
    if "text/html" in request.headers.get("accept", "") and links.path_of(request)[:4] != "/v1/":
        name = "sign_in" if status == 401 else "error"
        response = page(request, name, status, reason=reason, code=status, **values)
    else:
        response = JSONResponse({"detail": printable(reason)}, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def redis_is_down(request: Request, error: Exception) -> Response:
    log.warning("%s", error)  # Its address is not for whoever can reach /healthz.
    return refusal(request, 503, _("Redis does not answer. Try again; the server's log has more."))
