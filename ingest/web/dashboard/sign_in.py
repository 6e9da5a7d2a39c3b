"""Signing in and out, and switching the language."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from ingest.web import language, links
from ingest.web.credentials import SESSION_COOKIE, SESSION_SECONDS, VISITOR, Visitor
from ingest.web.dashboard.forms import Form
from ingest.web.language import gettext as _
from ingest.web.pages import page, refusal
from ingest.web.state import Service, Shared

# A browser reads //host, and also /\host, as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_A_YEAR = 365 * 86400

routes = APIRouter()


@routes.get("/sign-in")
def sign_in_form(request: Request, service: Shared, next: str = "", token: str = "") -> Response:
    """Only the printed link's key is taken from an address, since proxies log addresses."""
    if token and service.credentials.sign_in_key:
        return _sign_in(request, service, token, next)
    return _go_to(next) if VISITOR.get().is_signed_in else page(request, "sign_in", next=next)


@routes.post("/sign-in")
def sign_in(request: Request, service: Shared, form: Form) -> Response:
    token, wanted, draft = (form.get(field, "") for field in ("token", "next", "draft"))
    return _sign_in(request, service, token, wanted, draft)


def _sign_in(
    request: Request, service: Service, token: str, wanted: str, draft: str = ""
) -> Response:
    """`draft` is a job's form that was sent after its session had ended."""
    if not (role := service.credentials.role_of_token(token.encode())):
        return refusal(request, 401, _("That is not the token."), next=wanted, draft=draft)
    response = _go_to(wanted)
    if draft and role == "operator":
        VISITOR.set(Visitor(is_signed_in=True, can_change=True))
        response = page(request, "submit", form=QueryParams(draft), problems={})
    response.set_cookie(
        SESSION_COOKIE,
        service.credentials.new_session(role),
        SESSION_SECONDS,
        path=links.ROOT.get() or "/",
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https"
        or request.headers.get("origin", "").startswith("https:"),
    )
    return response


@routes.post("/sign-out")
def sign_out(request: Request, service: Shared) -> Response:
    service.credentials.end_session(request.cookies.get(SESSION_COOKIE, ""))
    response = _go_to("")
    response.delete_cookie(SESSION_COOKIE, path=links.ROOT.get() or "/")
    return response


@routes.get("/language")
def switch_language(to: language.Language, next: str = "") -> Response:
    response = _go_to(next)
    response.set_cookie(language.COOKIE, to, _A_YEAR, path=links.ROOT.get() or "/", httponly=True)
    return response


def _go_to(path: str) -> Response:
    return RedirectResponse(path if _OWN_PAGE.fullmatch(path) else links.address("/"), 303)
