"""What format 1 left in Redis and in a config file still works. Never remake the fixtures."""

import json
from pathlib import Path

from ingest.service.config import load_config
from tests.support.builders import make_dbc
from tests.support.fleet import ingest
from tests.support.origins.ftp import FtpOrigin, put
from tests.support.servers.s3 import moto

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDED_ORIGIN = "127.0.0.1:2121"


def restore(redis, keys):
    for name, (kind, value) in keys.items():
        if kind == "hash":
            redis.hset(name, mapping=value)
        elif kind == "zset":
            redis.zadd(name, value)
        else:
            {"list": redis.rpush, "set": redis.sadd}[kind](name, *value)


def test_jobs_queued_or_half_done_by_format_1_are_finished(fleet, client, redis_server, tmp_path):
    """One job is a record and a message, one only another app's message, one half downloaded."""
    for month in (1, 2, 3, 4):
        path = f"dissemin/publicos/SIHSUS/200801_/Dados/RDAC240{month}.dbc"
        put(tmp_path, path, make_dbc([("N", "N", 2)], [(month,)]))
    with FtpOrigin(tmp_path) as ftp, moto() as s3:
        s3.client.create_bucket(Bucket="mirror")
        recorded = (FIXTURES / "redis_v1.json").read_text().replace(RECORDED_ORIGIN, ftp.address)
        jobs, keys = json.loads(recorded).values()
        restore(redis_server.client, keys)
        fleet.worker(env={**s3.env, "INGEST_DATASUS_URL": ftp.url})

        reports = {name: client.job(job).wait(120) for name, job in jobs.items()}
        published = {name: report.counts["published"] for name, report in reports.items()}
        assert published == {"half done": 2, "submitted": 1, "sent by another app": 1}
        query = 'select list(N order by N) as months from "sih/rd"'
        rows = ingest("sql", "s3://mirror", query, "--json", env=s3.env, status=0).json
        assert rows == [{"months": [1, 2, 3, 4]}]


def test_a_config_file_of_format_1_means_what_it_did():
    config = load_config(FIXTURES / "ingest_v1.toml")
    admissions, everything = config.mirrors.values()
    assert (admissions.schedule, admissions.timezone) == ("0 3 * * *", "America/Sao_Paulo")
    assert admissions.request().to == "s3://mirror"
    assert (everything.schedule, everything.timezone) == ("every 15m", "UTC")
    assert everything.request().as_kwargs() == {
        "sources": ["saude:arboviroses-dengue", "ckan+https://portal.example/dataset/beds"],
        "to": "s3://other/prefix",
        "mirror": "everything",
        "dataset": "health/mixed",
        "force": True,
        "dry_run": True,
        "accept_shrink": True,
        "max_shrink": 0.1,
        "keep_raw": False,
        "types": "infer",
        "encoding": "cp1252",
        "delimiter": ";",
        "no_header": True,
        "drop_columns": ["CPF"],
        "column_types": {"AGE": "integer"},
    }
