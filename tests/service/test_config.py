from datetime import UTC, datetime, timedelta

import pytest

from ingest.core.errors import UsageError
from ingest.service.config import load_config
from ingest.service.jobs.cron import next_run, parse_schedule

MIRROR = '[mirrors.a]\nsources = ["datasus:sih/rd"]\n'
PUSH = f"{MIRROR}[[mirrors.a.push]]\n"


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "ingest.toml").write_text(text, encoding=encoding)
        return load_config(tmp_path / "ingest.toml")

    return load_text


def test_a_mirror_becomes_a_job_with_the_options_it_sets(load):
    config = load(
        f"""lake = "s3://mirror/"
        timezone = "America/Sao_Paulo"
        {MIRROR}
        schedule = "0 3 * * *"
        types = "infer"
        drop_columns = ["CPF"]
        max_shrink = 0.5
        [mirrors.b]
        sources = ["saude:dengue"]
        lake = "s3://other"
        timezone = "UTC"
        """,
        encoding="utf-8-sig",
    )
    first, second = config.select([])
    assert first.request().as_kwargs() == {
        "sources": ["datasus:sih/rd"],
        "to": "s3://mirror",
        "mirror": "a",
        "types": "infer",
        "drop_columns": ["CPF"],
        "max_shrink": 0.5,
    }
    assert (first.schedule, first.timezone) == ("0 3 * * *", "America/Sao_Paulo")
    assert (second.schedule, second.timezone, second.request().to) == (None, "UTC", "s3://other")
    assert second.request("s3://flag").to == "s3://flag"


def test_a_mirror_takes_every_job_option_and_a_push_every_push_option(load):
    text = f"""{MIRROR}allow = ["size-differs"]
        keep_editions = true
        [[mirrors.a.push]]
        target = "delta+out"
        adopt = true
        new_columns = "hold"
        """
    request = load(text).mirrors["a"].request("s3://lake")
    assert (request.allow, request.keep_editions) == (("size-differs",), True)
    assert request.pushes[0].options.items() >= {"adopt": True, "new_columns": "hold"}.items()


@pytest.mark.posix
def test_relative_paths_start_at_the_file(load, tmp_path):
    config = load('lake = "lake"\n[mirrors.a]\nsources = ["in/*.csv", "/data/b.csv"]')
    request = config.mirrors["a"].request()
    assert request.to == f"{tmp_path}/lake"
    assert request.sources == (f"{tmp_path}/in/*.csv", "/data/b.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MIRROR}types = infer\n", "line 3"),
        ("", "names no mirror"),
        (f'lakes = "x"\n{MIRROR}', "lakes: unknown key. Did you mean lake"),
        (f'lake = "gs://x"\n{MIRROR}', "lake: A lake cannot be"),
        (f'timezone = "Sao_Paulo"\n{MIRROR}', "timezone: unknown.*America/Sao_Paulo"),
        ("mirrors = 3", "mirrors: Input should be a table"),
        ("[mirrors.a]", "mirrors.a.sources: Field required"),
        ('[mirrors."a b"]', "mirrors.a b: a mirror's name"),
        ("[mirrors.a]\nsources = []", "mirrors.a.sources: The list should have at least 1"),
        ('[mirrors.a]\nsources = "x"', "mirrors.a.sources: Input should be a list"),
        ('[mirrors.a]\nsources = ["x", "datasus:sih/rdd"]', r"mirrors.a.sources\[1\]: .*sih/rd"),
        ('[mirrors.a]\nsources = [""]', r"sources\[0\]: A source is empty"),
        (f'{MIRROR}shedule = "x"', "mirrors.a.shedule: unknown key. Did you mean schedule"),
        (f'{MIRROR}schedule = "nightly"', "mirrors.a.schedule: Cannot read"),
        (f'{MIRROR}timezone = "../x"', "mirrors.a.timezone: unknown"),
        (f'{MIRROR}types = "guess"', "mirrors.a.types: .*'declared'"),
        (f'{MIRROR}encoding = "klingon"', "mirrors.a.encoding: .*klingon"),
        (f'{MIRROR}dataset = "../x"', "mirrors.a.dataset: "),
        (f"{MIRROR}max_shrink = 20", "mirrors.a.max_shrink: .*1"),
        (f'{MIRROR}[mirrors.a.push]\ntarget = "x"', r"as a \[\[mirrors.a.push\]\] table"),
        (f'{PUSH}table = "t"', r"push\[0\].target: Field required"),
        (f'{PUSH}target = "mysql://h/d"', r"push\[0\]: A target is written"),
        (f'{PUSH}target = "delta+"', r"push\[0\]: A Delta target is written"),
        (f'{PUSH}target = "delta+d"\nwere = "x"', "were: unknown key. Did you mean where"),
        (f'{MIRROR}format = "cvs"', "mirrors.a.format: .*csv"),
        (f'{MIRROR}max_age = "soon"', 'mirrors.a.max_age: Cannot read.*"45d"'),
        (f'{MIRROR}max_age = "0d"', "mirrors.a.max_age: .*above zero"),
        (f'{MIRROR}catch_up = ["1h", "soon"]', r"mirrors.a.catch_up\[1\]: Cannot read"),
        (f"{MIRROR}max_age = 45", "mirrors.a.max_age: "),
        (f"{MIRROR}[upkeep]\nkeep_version = 1", "upkeep.keep_version: .*mean keep_versions"),
        (f"{MIRROR}[upkeep]\nkeep_days = -1", "upkeep.keep_days: .*0"),
        (f"{MIRROR}[upkeep]\nkeep_versions = true", "upkeep.keep_versions: "),
        (f'{MIRROR}[upkeep]\nschedule = "weekly"', "upkeep.schedule: Cannot read"),
    ],
)
def test_an_error_names_the_file_and_the_line_or_key(load, text, message):
    with pytest.raises(UsageError, match=rf"ingest\.toml: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("postgresql://u:hush@h:5/d?sslmode=require", "postgresql://u@h:5/d?sslmode=require"),
        ("postgres://u:h%40:hush@h/d", "postgres://u@h/d"),
        ("postgresql://h/d?password=hush&user=u&sslpassword=hush", "postgresql://h/d?user=u"),
        ("postgresql://h:5/d?password=hush", "postgresql://h:5/d"),
        ("postgresql:///d?host=/run/postgresql", "postgresql:///d?host=/run/postgresql"),
        ("delta+out", "delta+{folder}/out"),
    ],
)
def test_a_mirrors_job_names_its_target_without_the_password(load, tmp_path, written, sent):
    request = load(f'{PUSH}target = "{written}"').mirrors["a"].request("s3://lake")
    assert request.pushes[0].options == {"target": sent.format(folder=tmp_path)}
    assert "hush" not in request.model_dump_json()


def test_upkeep_covers_each_lake_once_and_keeps_every_version_unless_told(load):
    other = '[mirrors.b]\nsources = ["saude:dengue"]\nlake = "s3://two"'
    config = load(f'lake = "s3://one"\n{MIRROR}{other}\n[upkeep]')
    one, two = config.upkeep_plan().requests
    assert (one.lake, one.mirrors, two.lake) == ("s3://one", ("a",), "s3://two")
    assert (one.verify, one.keep_versions, one.keep_days) == (True, None, None)
    assert [each.mirrors for each in config.upkeep_plan("s3://flag").requests] == [("a", "b")]
    assert load('lake = "s3://one"\n[upkeep]').upkeep_plan().requests[0].lake == "s3://one"
    assert load(MIRROR).upkeep_plan() is None


def test_a_file_that_cannot_be_read_is_a_usage_error(load, tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        load_config(tmp_path / "absent.toml")
    with pytest.raises(UsageError, match="line 3 is not UTF-8"):
        load(f"{MIRROR}# Saúde", encoding="latin-1")


def test_an_unknown_mirror_or_a_missing_lake_is_a_usage_error(load):
    config = load(MIRROR)
    with pytest.raises(UsageError, match=r"no mirror 'aa'\. Did you mean a"):
        config.select(["aa"])
    with pytest.raises(UsageError, match="has no lake"):
        config.select(["a"])[0].request()


@pytest.mark.parametrize(
    ("text", "seconds"), [("5s", 5), ("15m", 900), ("2h", 7200), ("1d", 86400)]
)
def test_an_interval_is_read_in_its_unit(text, seconds):
    assert parse_schedule(f"every {text}") == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("0  3 * * *", ["01-01 03:00", "01-02 03:00"]),
        ("*/30 1-2 29 feb *", ["02-29 01:00", "02-29 01:30", "02-29 02:00", "02-29 02:30"]),
        ("0 3 * * 5-7", ["01-03 03:00", "01-04 03:00", "01-05 03:00", "01-10 03:00"]),
        ("0 3 * * mon-fri", ["01-01 03:00", "01-02 03:00", "01-03 03:00", "01-06 03:00"]),
        ("0 3 * * saturday-monday", ["01-04 03:00", "01-05 03:00", "01-06 03:00", "01-11 03:00"]),
        ("0 3 * JANUARY fri-sun", ["01-03 03:00", "01-04 03:00", "01-05 03:00", "01-10 03:00"]),
        ("0 22-4/3 * * *", ["01-01 01:00", "01-01 04:00", "01-01 22:00"]),
        ("0 23-1 * * *", ["01-01 01:00", "01-01 23:00", "01-02 00:00"]),
        ("0 3 */2 * mon", ["01-13 03:00", "01-27 03:00"]),
    ],
)
def test_a_cron_expression_runs_when_it_says(text, runs):
    moment = datetime(2031, 1, 1, tzinfo=UTC)  # A Wednesday.
    assert [f"{(moment := next_run(text, 'UTC', moment)):%m-%d %H:%M}" for _ in runs] == runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("every 0s", "cannot be zero"),
        ("every 5", "Cannot read"),
        ("60 * * * *", "Bad minute"),
        ("*/0 * * * *", "Bad minute"),
        ("0 24 * * *", "Bad hour"),
        ("0 1-2-3 * * *", "Bad hour"),
        ("0 0 30 2 *", "Bad day-of-month"),
        ("0 0 1 * mon", "Keep one"),
    ],
)
def test_a_schedule_that_would_not_run_as_written_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_schedule(text)
