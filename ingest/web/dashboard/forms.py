"""Reading what a form has posted."""

from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import QueryParams


async def _read_form(request: Request) -> QueryParams:
    return QueryParams((await request.body()).decode(errors="replace"))


Form = Annotated[QueryParams, Depends(_read_form)]


def once(form: QueryParams) -> str | None:
    """An idempotency key, by which a double click makes one job."""
    return str(form) if "nonce" in form else None
