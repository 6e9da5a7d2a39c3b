"""Every message that the pages' code and templates mark for translation."""

from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from fastapi import FastAPI

import ingest.web
from ingest.web import api, lake_api, mirror_api

FOLDER = Path(ingest.web.__file__).parent


def marked():
    """Each is a text, or the pair of its singular and plural."""
    found = extract_from_dir(
        FOLDER,
        [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")],
        {"**.html": {"silent": "false"}},
        DEFAULT_KEYWORDS | {"gettext_noop": None},
    )
    return list(dict.fromkeys([*(message for _, _, message, _, _ in found), *_of_the_api()]))


def _of_the_api():
    """What the reference page says of each route, its parameters and its errors."""
    app = FastAPI()
    for module in (api, mirror_api, lake_api):
        app.include_router(module.routes)
    for operation in (it for path in app.openapi()["paths"].values() for it in path.values()):
        errors = (
            it
            for status, it in operation["responses"].items()
            if status[0] != "2" and status != "4XX"
        )
        for each in (operation, *operation.get("parameters", ()), *errors):
            yield each["description"]
