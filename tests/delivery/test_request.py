import sys

import pytest

from ingest import UsageError
from ingest.delivery.request import PushRequest
from tests.lake.writer import rows, unit


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("postgresql://", "postgresql://"),
        ("postgresql:///health?host=/run/postgresql", "postgresql:///health"),
        ("postgres://me:p%40ss:?#@db.test:5433/h?sslmode=require", "postgres://me@db.test:5433/h"),
        ("postgresql://me@a:1,b-2:2,[::1]/h?password=x", "postgresql://me@a:1,b-2:2,[::1]/h"),
        ("postgresql://%2Frun%2Fpostgresql/saúde", "postgresql://%2Frun%2Fpostgresql/saúde"),
        ("delta+s3://bucket//table/", "delta+s3://bucket/table"),
    ],
)
def test_a_target_is_shown_without_its_password(target, shown):
    assert PushRequest(target=target).shown == shown
    assert "://" not in repr(PushRequest(target=target))


@pytest.mark.parametrize(
    "given",
    [
        {"target": "postgresql://me:sec@ret@db.test/h"},
        {"target": "postgresql://me:secret/h"},
        {"target": "postgresql://db.test?password=sec@ret"},
        {"target": "postgresql://" + "a," * 5000 + "!"},
        {"target": "delta+s3://key:secret@bucket/table"},
        {"target": "delta+"},
        {"target": "./folder"},
        {"target": "delta+folder", "table": "t"},
        {"table": ""},
        {"table": "schema."},
        {"where": " "},
        {"columns": ()},
        {"columns": ("a", "")},
    ],
    ids=lambda given: str(given)[:60],
)
def test_a_mistake_is_found_without_a_connection_and_is_not_quoted(given):
    with pytest.raises(UsageError) as raised:
        PushRequest(**{"target": "postgresql://127.0.0.1:9/h"} | given).check()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("extra", "package", "target"),
    [
        ("postgres", "adbc_driver_postgresql", "postgresql://127.0.0.1:9/h"),
        ("delta", "deltalake", "delta+table"),
    ],
)
def test_a_missing_extra_gets_the_install_command(
    writer, lake, monkeypatch, tmp_path, extra, package, target
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, package, None)
    for name in [name for name in sys.modules if name.startswith(f"ingest.delivery.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    writer.publish(unit(), rows(1))
    with pytest.raises(UsageError, match=f"`{extra}`.*pip install.*{package.replace('_', '-')}"):
        lake.push("sih/rd", target)
