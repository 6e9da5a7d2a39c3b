"""A released name keeps working. Names may be added to the fixture, and never taken out of it.

`python -m tests.test_public_names` adds the new ones.
"""

import inspect
import json
import re
from pathlib import Path

import pytest
import typer.main

import ingest
from ingest.cli.main import app as cli
from ingest.core.options import JobOptions
from ingest.core.settings import Settings
from ingest.mirror.report import FileReport, JobReport
from ingest.service.client import Job
from ingest.service.config import Mirror
from ingest.tasks.app import app as celery
from ingest.web.server import new_server
from tests.docs.pages import PAGES

FIXTURE = Path(__file__).parent / "fixtures" / "public_names.json"
RELEASED = json.loads(FIXTURE.read_text())


def commands():
    for name, command in typer.main.get_command(cli).commands.items():
        yield name
        for parameter in command.params:
            yield from (f"{name} {flag}" for flag in parameter.opts if flag.startswith("-"))


def python():
    for name, value in [*((name, getattr(ingest, name)) for name in ingest.__all__), ("Job", Job)]:
        yield name
        functions = {name: value}
        if inspect.isclass(value):
            public = [m for m in vars(value) if not m.startswith("_")]
            public += ["__init__"] * (name in ("Client", "Lake"))
            functions = {f"{name}.{member}": getattr(value, member) for member in public}
        for label, function in functions.items():
            yield label
            if not callable(function):
                continue
            for place, parameter in enumerate(inspect.signature(function).parameters.values()):
                if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                    yield f"{label}({place}: {parameter.name})"
                elif parameter.kind == parameter.KEYWORD_ONLY:
                    yield f"{label}({parameter.name}=)"


def routes():
    server = new_server(Settings(broker_url="redis://127.0.0.1:9", lake="/lake"), {})
    paths = server.config.app.openapi()["paths"]
    return [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]


CURRENT = {
    "commands": commands,
    "python": python,
    "routes": routes,
    "tasks": lambda: [name for name in celery.tasks if name.startswith("ingest.")],
    "settings": lambda: [f"INGEST_{name.upper()}" for name in Settings.model_fields],
    "options": lambda: JobOptions.model_fields,
    "mirror keys": lambda: Mirror.model_fields.keys() - {"name"},
    "report": lambda: JobReport.model_fields,
    "file report": lambda: FileReport.model_fields,
}


@pytest.mark.parametrize("kind", CURRENT)
def test_no_released_name_is_gone_and_no_new_one_goes_unrecorded(kind):
    assert sorted(set(CURRENT[kind]())) == RELEASED[kind]


@pytest.mark.parametrize("kind", ["commands", "settings", "tasks", "options", "routes"])
def test_every_public_name_is_in_the_docs(kind):
    """As a whole word, and set as code: `up` in a sentence does not count."""
    docs = "\n".join(page.read_text() for page in PAGES)
    code = " ".join(re.findall(r"^```.*?^```$|`[^`]+`", docs, re.M | re.S))
    words = set(re.findall(r"[\w./{}-]+", code))
    assert [name for name in RELEASED[kind] if name.split()[-1] not in words] == []


if __name__ == "__main__":
    names = {kind: sorted({*RELEASED[kind], *current()}) for kind, current in CURRENT.items()}
    FIXTURE.write_text(json.dumps(names, indent=1) + "\n")
