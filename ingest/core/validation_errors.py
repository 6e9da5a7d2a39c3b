"""Pydantic's errors as sentences, for settings, config files, Python calls and the HTTP API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_PROBLEMS_SHOWN = 5
_LONGEST_NAME = 50
_PLAIN_WORDS = {
    "a valid tuple": 'a list, as in ["a", "b"]',
    "a valid dictionary": "a table of names and values",
    "Value error, ": "",
    "Tuple": "The list",
    "are not permitted": "are not permitted; see docs/reference.md for the options",
}


def explain(problems: Sequence[Mapping[str, Any]], label: Callable[[str], str] = str) -> str:
    """`problems` is a ValidationError's `errors()`. `label` spells a field as the user wrote it.

    The values are left out, since one may be huge or a secret.
    """
    sentences = []
    for problem in problems[:_PROBLEMS_SHOWN]:
        field = ".".join(str(part)[:_LONGEST_NAME] for part in problem["loc"])
        message = problem["msg"]
        for theirs, ours in _PLAIN_WORDS.items():
            message = message.replace(theirs, ours)
        sentences.append(f"{label(field)}: {message}.")
    return " ".join(sentences)
