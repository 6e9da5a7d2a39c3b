"""Signing in and out."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from ingest.web.auth import SESSION_COOKIE, SESSION_SECONDS
from ingest.web.dashboard.forms import Form
from ingest.web.pages import page, refusal
from ingest.web.state import Shared

# A browser reads //host, and also /\host, as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")

routes = APIRouter(include_in_schema=False)


@routes.get("/sign-in")
def sign_in_form(request: Request, service: Shared, next: str = "/") -> Response:
    if not service.credentials or service.credentials.admit(request):
        return _go_to(next)
    return page(request, "sign_in", next=next)


@routes.post("/sign-in")
def sign_in(request: Request, service: Shared, form: Form) -> Response:
    wanted = form.get("next", "/")
    response = _go_to(wanted)
    if credentials := service.credentials:
        if not credentials.is_token(form.get("token", "").encode()):
            return refusal(request, 401, "That is not the token.", next=wanted)
        response.set_cookie(
            SESSION_COOKIE,
            credentials.new_session(),
            SESSION_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.url.scheme == "https"
            or request.headers.get("origin", "").startswith("https:"),
        )
    return response


@routes.post("/sign-out")
def sign_out(request: Request, service: Shared) -> Response:
    if service.credentials:
        service.credentials.end_session(request)
    response = _go_to("/")
    response.delete_cookie(SESSION_COOKIE)
    return response


def _go_to(path: str) -> Response:
    return RedirectResponse(path if _OWN_PAGE.fullmatch(path) else "/", 303)
