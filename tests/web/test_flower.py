import pytest

from ingest.core.errors import UsageError
from ingest.core.settings import Settings
from ingest.web.flower import censored, serve


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("redis://:pw@127.0.0.1:1/0", "redis://127.0.0.1:1/0"),
        ("['ftp://me:p@w@host/a.dbc']", "['ftp://host/a.dbc']"),
        (
            "['https://host/a?sig=x&b=y', 'http://host/b']",
            "['https://host/a?...', 'http://host/b']",
        ),
        ("HTTP://host/a?name=o'neil&sig=x failed", "HTTP://host/a?... failed"),
        ("datasus:sih/rd?state=AC", "datasus:sih/rd?state=AC"),
        ("ckan+https://host?q=dengue", "ckan+https://host?q=dengue"),
    ],
)
def test_passwords_and_signatures_are_left_out_and_the_rest_stays_readable(text, shown):
    assert censored({"args": [text], "retries": 1}) == {"args": [shown], "retries": 1}


def test_a_password_that_could_never_be_typed_is_refused():
    with pytest.raises(UsageError, match="ASCII"):
        serve(Settings(flower_password="senhão"), "127.0.0.1", 0)
