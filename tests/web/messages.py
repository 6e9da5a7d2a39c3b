"""Every message that the pages' code and templates mark for translation."""

from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir

import ingest.web

FOLDER = Path(ingest.web.__file__).parent


def marked():
    """Each is a text, or the pair of its singular and plural."""
    found = extract_from_dir(
        FOLDER,
        [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")],
        {"**.html": {"silent": "false"}},
        DEFAULT_KEYWORDS | {"gettext_noop": None},
    )
    return list(dict.fromkeys(message for _, _, message, _, _ in found))
