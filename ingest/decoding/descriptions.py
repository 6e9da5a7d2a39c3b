"""What each column means, in one line. Reads no lake, and imports no pyarrow."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

MODEL_WRITTEN = "model-written"

_ADDED = {
    "_label": "The label of the code in {}.",
    "_date": "{} as a date.",
    "_number": "{} as a number, or null if it is unknown.",
}


def describe(dataset: str, column: str) -> str | None:
    """A model-written description, or None. `dataset` is a name such as sim/do."""
    own = _descriptions(dataset)
    if found := own.get(column) or own.get(column.upper()):
        return found
    for ending, text in _ADDED.items():
        if column.endswith(ending) and (stem := column.removesuffix(ending)).isupper():
            return text.format(stem)
    return None


@cache
def _descriptions(dataset: str) -> dict[str, str]:
    return {
        column: text
        for block in _blocks()
        if any(fnmatchcase(dataset, pattern) for pattern in block["datasets"])
        for columns, text in block["columns"].items()
        for column in columns.split()
    }


@cache
def _blocks() -> Any:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["block"]
